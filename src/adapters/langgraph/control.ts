import { sha256 } from "../../base/digest.ts";
import type { ShadowgateError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { Command, GraphDrained, GraphInterrupt, isCommand, messages } from "./framework.ts";

/**
 * Pauses the graph for an approval. `interrupt()` would take a resume value meant for some other question. This takes
 * none: on any resume the call is made again, and the ledger answers it.
 */
export function pause({ verdict }: ShadowgateError, args: unknown): Error {
  const value = { approval: verdict?.action, tool: verdict?.tool, args };
  return new GraphInterrupt([{ id: sha256(String(value.approval)).slice(0, 32), value }]);
}

/** Ends the graph. A tool node would show any other error to the model and loop on, and a retry policy would retry it. */
export function stop(error: ShadowgateError): Error {
  return Object.assign(new GraphDrained(error.message), { cause: error });
}

/** A `Command` leaves its `graph` out of its JSON, and would be replayed from the ledger to the wrong graph. */
export function recordable<Result>(result: Result): Result {
  if (!isCommand(result) || result.graph === undefined) return result;
  const json = { ...result.toJSON(), graph: result.graph };
  return Object.defineProperty(new Command(result as never), "toJSON", { value: () => json }) as Result;
}

/** A call that comes again gets its result from the ledger as JSON, where LangGraph needs its own classes. */
export function revived(result: unknown): unknown {
  if (!isObject(result)) return result;
  if (result.lc === 1 && result.type === "constructor") return messages.coerceMessageLikeToMessage(result as never);
  return result.lg_name === "Command" && !result.lc_direct_tool_output ? new Command(result as never) : result;
}
