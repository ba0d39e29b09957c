import type { JsonObject } from "../../../base/json.ts";
import type { Author } from "../../../findings/records.ts";
import type { FhirClient } from "./client.ts";
import { type FeedItem, HISTORY } from "./feeds.ts";

/** How far apart a write and an audit event that names no version may be dated, and still be taken for one. */
const NEAR_MS = 1_000;

export interface RecordVersions {
  readonly version?: string;
  readonly before?: JsonObject;
  readonly after?: JsonObject;
}

/** The record before and after the write that a feed item reports, from the record's own history. */
export async function versionsOf(client: FhirClient, item: FeedItem): Promise<RecordVersions> {
  const { table, id, kind, version, resource, at } = item;
  if (kind === "delete") return { version, before: { resourceType: table, id } };
  if (kind === "create" && resource) return { version, after: resource };
  let found: FeedItem | undefined;
  for await (const entry of client.entries(`${table}/${id}/_history?_count=20`)) {
    const [step] = HISTORY.itemsIn(entry);
    if (found) return { version: found.version, before: step?.resource, after: found.resource };
    if (step?.resource && (version === undefined ? step.at <= at : step.version === version)) found = step;
  }
  if (!found) throw new Error(`a version of \`${table}/${id}\` is not in its history`);
  return { version: found.version, after: found.resource };
}

/** Who made a write, by the audit events of its record. With none, or ones that disagree, it is unclear. */
export function authorOf(write: FeedItem, events: readonly FeedItem[], actor: string): Author {
  const isSameWrite = ({ kind, version, at }: FeedItem): boolean =>
    (kind === "delete") === (write.kind === "delete") &&
    (version !== undefined && write.version !== undefined
      ? version === write.version
      : Math.abs(at - write.at) <= NEAR_MS);
  const authors = new Set(
    events.filter(isSameWrite).map(({ actors = [] }): Author => {
      if (actors.some((name) => name === actor || name.endsWith(`/${actor}`))) return "agent";
      return actors.length > 0 ? "other" : "unclear";
    }),
  );
  const [only, another] = authors;
  return only && !another ? only : "unclear";
}
