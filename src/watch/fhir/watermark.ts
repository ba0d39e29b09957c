import type { Mark } from "../../findings/facts.ts";
import { objectsAt } from "../../findings/fhir/resource.ts";
import type { FhirClient } from "./client.ts";
import type { Feed, Notice } from "./feeds.ts";

const NEWEST = 10;
/** The `Date` header is whole seconds, from a clock that need not be the one that dates records. */
const CLOCK_SLACK_MS = 2_000;

/** How far a feed had come at a look, in the server's own terms. Our clock is never compared with the server's. */
export interface Watermark {
  readonly mark: Mark;
  /** The time of the newest item. It is unset for a feed that was empty. */
  readonly newest?: number;
  readonly keys: ReadonlySet<string>;
  /** More items may share the newest one's time than were read. */
  readonly isCrowded: boolean;
  /** The server's time, if it said. */
  readonly now: number;
}

export async function watermarkOf(client: FhirClient, feed: Feed, mark: Mark): Promise<Watermark> {
  const { body, date } = await client.get(feed.query(NEWEST));
  const notices = objectsAt(body, "entry").flatMap((entry) => feed.noticesIn(entry));
  const times = notices.map(({ at }) => at).filter(Number.isFinite);
  const newest = times.length > 0 ? Math.max(...times) : undefined;
  const hasMore = notices.length >= NEWEST || objectsAt(body, "link").some(({ relation }) => relation === "next");
  const isCrowded = hasMore && times.every((time) => time === newest);
  return { mark, newest, keys: new Set(notices.map(({ key }) => key)), isCrowded, now: date };
}

/** Whether a write had been made at a look. A feed that lags does not show it yet, and then only its time can hint. */
export function hadSeen(
  { newest = Number.NEGATIVE_INFINITY, keys, isCrowded, now }: Watermark,
  { key, at }: Notice,
): boolean | undefined {
  if (keys.has(key) || at < newest) return true;
  const isOld = at < now - CLOCK_SLACK_MS;
  // A transaction gives many records one time. Only a time in whole seconds can also be shared with a later write.
  if (at === newest && isCrowded) return isOld || at % 1_000 !== 0 ? true : undefined;
  return isOld ? undefined : false;
}
