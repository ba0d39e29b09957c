import { messageOf, ToolRefusal } from "../../base/errors.ts";
import { returned, type ToolOutcome } from "../call/ending.ts";
import type { SettleRequest } from "./messages.ts";

/** How to settle a tool that returned this value. `errored` is for an error in the form of a result. */
export function returnedEnding(value: unknown, state: SettleRequest["state"] = "succeeded"): SettleRequest {
  const { result, unrecorded } = returned(value) as Extract<ToolOutcome, { kind: "returned" }>;
  return { state, result, unrecorded };
}

/** Only a `ToolRefusal` says that nothing was done. */
export function thrownEnding(error: unknown): SettleRequest {
  return { state: error instanceof ToolRefusal ? "failed" : "unknown", error: messageOf(error) };
}

export function outcomeOf({ state, result, error, unrecorded }: SettleRequest): ToolOutcome {
  if (state === "unknown") return { kind: "threw", error };
  if (state === "failed") return { kind: "refused", error, result };
  return { kind: "returned", result, unrecorded, isError: state === "errored" };
}
