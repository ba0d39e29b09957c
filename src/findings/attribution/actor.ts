import { type JsonObject, own } from "../../base/json.ts";
import { same } from "../compare/values.ts";
import type { Author, RecordChange } from "../records.ts";

/** A column that says who last wrote a row, and what it holds for the agent. */
export interface ActorColumn {
  readonly column: string;
  readonly is: string | number;
}

/** The writer that a row's actor column names, if the column exists and is not null. */
export function writerOf(record: JsonObject | undefined, { column, is }: ActorColumn): Author | undefined {
  const name = record && own(record, column);
  if (name === undefined || name === null) return undefined;
  return same(is, name) ? "agent" : "other";
}

/**
 * Who made a change. Another writer's name counts only if this change set it, since the agent may have left an old name
 * in place.
 */
export function authorOf({ before, after }: RecordChange, actor: ActorColumn): Author | undefined {
  const writer = writerOf(after ?? before, actor);
  if (!after) return writer === "other" ? "unclear" : undefined;
  const isInherited = before !== undefined && own(before, actor.column) === own(after, actor.column);
  return writer === "other" && isInherited ? "unclear" : writer;
}
