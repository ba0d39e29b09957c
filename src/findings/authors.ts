import { type JsonObject, own } from "../base/json.ts";
import type { Author, Change } from "./facts.ts";
import { same } from "./values.ts";

/** A column that says who last wrote a row, and what it holds for the agent. */
export interface ActorColumn {
  readonly column: string;
  readonly is: string | number;
}

/** Who a row says wrote it. A row with no such column, or a null in it, says nothing. */
export function writerOf(record: JsonObject | undefined, { column, is }: ActorColumn): Author | undefined {
  const name = record && own(record, column);
  if (name === undefined || name === null) return undefined;
  return same(is, name) ? "agent" : "other";
}

/** Another's name clears the agent only if this change wrote it. One that was there already proves nothing. */
export function authorOf({ before, after }: Change, actor: ActorColumn): Author | undefined {
  const writer = writerOf(after ?? before, actor);
  if (!after) return writer === "other" ? "unclear" : undefined;
  const isInherited = before !== undefined && own(before, actor.column) === own(after, actor.column);
  return writer === "other" && isInherited ? "unclear" : writer;
}
