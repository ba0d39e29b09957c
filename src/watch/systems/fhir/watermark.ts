import { objectsAt } from "../../../findings/intent/fhir/resource.ts";
import type { SnapshotId } from "../../../findings/records.ts";
import type { FhirClient } from "./client.ts";
import type { FeedItem, FhirFeed } from "./feeds.ts";

const NEWEST = 10;
/** The `Date` header is whole seconds, from a clock that need not be the one that dates records. */
const CLOCK_SLACK_MS = 2_000;

/** A feed's position at a snapshot, by the server's clock. The proxy's clock is never compared with the server's. */
export interface Watermark {
  readonly snapshotId: SnapshotId;
  /** The time of the newest item. It is unset for a feed that was empty. */
  readonly newest?: number;
  readonly keys: ReadonlySet<string>;
  /** More items may share the newest one's time than were read. */
  readonly mayHaveMoreAtNewest: boolean;
  /** The server's time, if it said. */
  readonly now: number;
}

export async function watermarkOf(client: FhirClient, feed: FhirFeed, snapshotId: SnapshotId): Promise<Watermark> {
  const { body, date } = await client.get(feed.query(NEWEST));
  const items = objectsAt(body, "entry").flatMap((entry) => feed.itemsIn(entry));
  const times = items.map(({ at }) => at).filter(Number.isFinite);
  const newest = times.length > 0 ? Math.max(...times) : undefined;
  const hasMore = items.length >= NEWEST || objectsAt(body, "link").some(({ relation }) => relation === "next");
  const mayHaveMoreAtNewest = hasMore && times.every((time) => time === newest);
  return { snapshotId, newest, keys: new Set(items.map(({ key }) => key)), mayHaveMoreAtNewest, now: date };
}

/**
 * Whether a write was made before a watermark. It is `undefined` if only the write's time suggests so, as when the feed
 * lags.
 */
export function wasWrittenBy(
  { newest = Number.NEGATIVE_INFINITY, keys, mayHaveMoreAtNewest, now }: Watermark,
  { key, at }: FeedItem,
): boolean | undefined {
  if (keys.has(key) || at < newest) return true;
  const isOld = at < now - CLOCK_SLACK_MS;
  // A transaction gives many records one time. Only a time in whole seconds can also be shared with a later write.
  if (at === newest && mayHaveMoreAtNewest) return isOld || at % 1_000 !== 0 ? true : undefined;
  return isOld ? undefined : false;
}
