import type { JsonObject } from "../../base/json.ts";
import type { Projection } from "../log/projections.ts";
import type { Position } from "../log/stream.ts";

export type NoticeType = "tripped" | "killed" | "approval_requested" | "handed_back";

/**
 * A message for the agent's webhook, queued in the transaction of the event that it tells of. It holds ids and names,
 * never arguments, so `erase` has nothing to remove from it.
 */
export function notice(
  type: NoticeType,
  agent: string,
  { stream, seq, at }: Position,
  details: Partial<JsonObject>,
): Projection {
  const id = `${stream}/${seq}`;
  const body = JSON.stringify({ id, type, agent, at: new Date(at).toISOString(), ...details });
  return { table: "notices", row: { id, agent, at, body } };
}
