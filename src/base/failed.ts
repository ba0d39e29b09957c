import type { Json } from "./json.ts";
import type { CallScope, ToolSpec } from "./spec.ts";

/** Whether a result means "refused, nothing done". An expression that fails says no: the action may have happened. */
export function isFailure(tool: ToolSpec | undefined, scope: CallScope, result: Json | undefined): boolean {
  return result !== undefined && tool?.failed?.holds({ result, ...scope }) === true;
}
