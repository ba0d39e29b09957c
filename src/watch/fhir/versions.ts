import type { JsonObject } from "../../base/json.ts";
import type { Author } from "../../findings/facts.ts";
import type { FhirClient } from "./client.ts";
import { HISTORY, type Notice } from "./feeds.ts";

/** How far apart a write and an audit event that names no version may be dated, and still be taken for one. */
const NEAR_MS = 1_000;

export interface Versions {
  readonly version?: string;
  readonly before?: JsonObject;
  readonly after?: JsonObject;
}

/** The record before and after the write that a notice tells of, from its own history. */
export async function versionsOf(client: FhirClient, notice: Notice): Promise<Versions> {
  const { table, id, kind, version, resource, at } = notice;
  if (kind === "delete") return { version, before: { resourceType: table, id } };
  if (kind === "create" && resource) return { version, after: resource };
  let found: Notice | undefined;
  for await (const entry of client.entries(`${table}/${id}/_history?_count=20`)) {
    const [step] = HISTORY.noticesIn(entry);
    if (found) return { version: found.version, before: step?.resource, after: found.resource };
    if (step?.resource && (version === undefined ? step.at <= at : step.version === version)) found = step;
  }
  if (!found) throw new Error(`a version of \`${table}/${id}\` is not in its history`);
  return { version: found.version, after: found.resource };
}

/** Who made a write, by the audit events of its record. With none, or ones that disagree, it is unclear. */
export function authorOf(write: Notice, events: readonly Notice[], actor: string): Author {
  const isSameWrite = ({ kind, version, at }: Notice): boolean =>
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
