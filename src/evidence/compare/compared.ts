import type { JsonObject } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import type { DecidedAction } from "../../base/records.ts";
import type { AgentSpec, ToolSpec } from "../../base/spec.ts";
import { comparable, lacksDigest } from "../../identity/redaction.ts";
import { EXACTLY, type Shape, shapeOf } from "../../identity/shape.ts";

/** A point in a run: a turn's context, and how many calls its history then held. */
export interface Moment {
  readonly context: JsonObject;
  readonly after: number;
}

/** An action, and when the agent proposed it. With no moment, that was as the run ended. */
export interface ProposedAction extends DecidedAction {
  readonly moment?: Moment;
}

/** An action that takes part in a comparison. */
export interface Compared {
  readonly action: ProposedAction;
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
  actions: readonly ProposedAction[],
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

export function shapeWithout(action: DecidedAction, tool: ToolSpec | undefined, without: readonly Path[]): Shape {
  const rules = tool?.compare || EXACTLY;
  const ignore = [...rules.ignore, ...without];
  const byName = tool?.effect === "handoff" || without.some((path) => path.length === 0);
  const shape = shapeOf(byName ? {} : comparable(action), { ...rules, ignore });
  const name = JSON.stringify(action.tool);
  return { ...shape, identity: name + shape.identity, family: name + shape.family };
}
