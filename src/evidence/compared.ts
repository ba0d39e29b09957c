import type { JsonObject } from "../base/json.ts";
import type { Path } from "../base/path.ts";
import type { DecidedAction } from "../base/records.ts";
import type { AgentSpec, Comparison, ToolSpec } from "../base/spec.ts";
import { type Shape, shapeOf } from "./shape.ts";

/** An action that takes part in a comparison. */
export interface Compared {
  readonly action: DecidedAction;
  readonly tool: ToolSpec | undefined;
  readonly isHandoff: boolean;
  readonly shape: Shape;
}

const EXACTLY: Comparison = { ignore: [], unordered: [], tolerance: [] };

/** Reads and `compare: false` tools take no part. A tool that is not listed is a write. */
export function isCompared(tool: ToolSpec | undefined): boolean {
  return tool?.effect !== "read" && tool?.compare !== false;
}

export function comparedOf(spec: AgentSpec, actions: readonly DecidedAction[]): Compared[] {
  return actions.flatMap((action) => {
    const tool = spec.tools.get(action.tool);
    if (!isCompared(tool)) return [];
    return [{ action, tool, isHandoff: tool?.effect === "handoff", shape: shapeWithout(action, tool, []) }];
  });
}

/** The shape in which *alike* actions agree: without the arguments that `exposure` reads. */
export function likenessOf({ action, tool }: Compared): Shape {
  const read = tool?.exposure?.reads.filter(([variable]) => variable === "args").map((path) => path.slice(1));
  return shapeWithout(action, tool, read ?? []);
}

function shapeWithout(action: DecidedAction, tool: ToolSpec | undefined, without: readonly Path[]): Shape {
  const rules = tool?.compare || EXACTLY;
  // A redacted value never reached the ledger, so there is nothing to compare it by.
  const ignore = [...rules.ignore, ...(tool?.redact ?? []), ...without];
  const byName = tool?.effect === "handoff" || without.some((path) => path.length === 0);
  const shape = shapeOf(byName ? {} : action.args, { ...rules, ignore });
  const name = JSON.stringify(action.tool);
  return { ...shape, identity: name + shape.identity, family: name + shape.family };
}

/** What is at stake. It is `undefined` when the tool has no `exposure`, or when that gives no number from 0 up. */
export function exposureOf({ action, tool }: Compared, agent: string, context: JsonObject): number | undefined {
  const value = tool?.exposure?.evaluate({ agent, tool: action.tool, args: action.args, context }).value;
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
}
