import type { Json } from "./json.ts";
import type { CallScope, ToolSpec } from "./spec.ts";

/**
 * Whether the tool's `failed` condition says that it refused and did nothing. If the condition cannot be evaluated the
 * answer is no, since the action may have happened.
 */
export function isFailure(tool: ToolSpec | undefined, scope: CallScope, result: Json | undefined): boolean {
  return result !== undefined && tool?.failed?.holds({ result, ...scope }) === true;
}
