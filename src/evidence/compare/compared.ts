import type { JsonObject } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import type { DecidedAction } from "../../base/records.ts";
import type { AgentSpec, ToolSpec } from "../../base/spec.ts";
import { comparable, lacksDigest } from "../../identity/redaction.ts";
import { EXACTLY, type Shape, shapeOf } from "../../identity/shape.ts";

/** An action that takes part in a comparison. */
export interface Compared {
  readonly action: DecidedAction;
  readonly tool: ToolSpec | undefined;
  readonly isHandoff: boolean;
  readonly shape: Shape;
  /** Redacted paths that cannot be compared. */
  readonly unknown: readonly Path[];
}

/** Reads and `compare: false` tools take no part. A tool that is not listed is a write. */
export function isCompared(tool: ToolSpec | undefined): boolean {
  return tool?.effect !== "read" && tool?.compare !== false;
}

/** Tools of which some action has a redacted value with no digest, as those of format 1 do. */
export function withUnknownValues(spec: Pick<AgentSpec, "tools">, actions: readonly DecidedAction[]): Set<string> {
  const lacking = actions.filter((action) => {
    const redact = spec.tools.get(action.tool)?.redact ?? [];
    return redact.length > 0 && lacksDigest(action, redact);
  });
  return new Set(lacking.map(({ tool }) => tool));
}

export function comparedOf(
  spec: Pick<AgentSpec, "tools">,
  actions: readonly DecidedAction[],
  lacking?: ReadonlySet<string>,
): Compared[] {
  return actions.flatMap((action) => {
    const tool = spec.tools.get(action.tool);
    if (!isCompared(tool)) return [];
    const unknown = (lacking?.has(action.tool) && tool?.redact) || [];
    return [
      { action, tool, unknown, isHandoff: tool?.effect === "handoff", shape: shapeWithout(action, tool, unknown) },
    ];
  });
}

/** The shape in which *alike* actions agree: without the arguments that `exposure` reads. */
export function likenessOf({ action, tool, unknown }: Compared): Shape {
  const read = tool?.exposure?.reads.filter(([variable]) => variable === "args").map((path) => path.slice(1));
  return shapeWithout(action, tool, [...unknown, ...(read ?? [])]);
}

function shapeWithout(action: DecidedAction, tool: ToolSpec | undefined, without: readonly Path[]): Shape {
  const rules = tool?.compare || EXACTLY;
  const ignore = [...rules.ignore, ...without];
  const byName = tool?.effect === "handoff" || without.some((path) => path.length === 0);
  const shape = shapeOf(byName ? {} : comparable(action), { ...rules, ignore });
  const name = JSON.stringify(action.tool);
  return { ...shape, identity: name + shape.identity, family: name + shape.family };
}

/** What is at stake. It is `undefined` when the tool has no `exposure`, or when that gives no number from 0 up. */
export function exposureOf({ action, tool }: Compared, agent: string, context: JsonObject): number | undefined {
  const value = tool?.exposure?.evaluate({ agent, tool: action.tool, args: action.args, context }).value;
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
}
