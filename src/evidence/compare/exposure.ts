import { lookupPaths } from "../../base/expression/lookups.ts";
import { workOutFacts } from "../../base/facts.ts";
import type { CallHistory, EarlierCall } from "../../base/history.ts";
import type { JsonObject } from "../../base/json.ts";
import { overlaps, type Path } from "../../base/path.ts";
import type { ToolSpec } from "../../base/spec.ts";
import { comparable } from "../../identity/redaction.ts";
import { type Shape, shapeAt } from "../../identity/shape.ts";
import { type Compared, type Moment, shapeWithout } from "./compared.ts";

/** What a run knew, beyond its actions. */
export interface Knowledge {
  readonly agent: string;
  /** The context of each turn. There is at least one. */
  readonly contexts: readonly JsonObject[];
  readonly history: CallHistory;
}

/** A person's action is weighed at no more moments than this. Past it, its exposure is unknown. */
const MOST_MOMENTS = 64;

interface ExposureArguments {
  readonly read: readonly Path[];
  /** Those among them that say what is acted on, and not how much. */
  readonly identifying: readonly Path[];
}

const ARGUMENTS = new WeakMap<ToolSpec, ExposureArguments>();

export function exposureArguments(tool: ToolSpec): ExposureArguments {
  const known = ARGUMENTS.get(tool);
  if (known) return known;
  const { exposure, facts, target = [], recipient } = tool;
  const read = inArguments(exposure?.reads ?? []);
  const lookups = [...(exposure ? [exposure] : []), ...(facts?.values() ?? [])].flatMap(lookupPaths);
  const identifying = [...target, ...inArguments([...lookups, ...(recipient?.reads ?? [])])].filter((path) =>
    read.some((other) => overlaps(path, other)),
  );
  ARGUMENTS.set(tool, { read, identifying });
  return { read, identifying };
}

export function inArguments(paths: readonly Path[]): Path[] {
  return paths.flatMap(([variable, ...path]) => (variable === "args" ? [path] : []));
}

/** The shape in which *alike* actions agree: they act on the same thing, and differ only in how much. */
export function likenessOf({ action, tool, unknown, shape }: Compared): Shape {
  if (!tool) return shape;
  const { read, identifying } = exposureArguments(tool);
  const rest = shapeWithout(action, tool, [...unknown, ...read]);
  const names = JSON.stringify(identifying.map((path) => shapeAt(shape, path).map(({ identity }) => identity)));
  return { ...rest, identity: rest.identity + names, family: rest.family + names };
}

/**
 * What each leftover puts at stake, where that can be told. An agent's action is weighed at its own moment. A decision
 * has no turn, so its action is weighed at the moments of the agent's alike ones, or else as the run ended, and the least counts.
 */
export function exposuresOf(
  agent: readonly Compared[],
  person: readonly Compared[],
  knowledge: Knowledge,
): Map<Compared, number> {
  const { contexts, history } = knowledge;
  const atEnd = contexts.map((context) => ({ context, after: history.length }));
  const ours = agent.filter(hasExposure).map((action) => [action, action.action.moment ?? atEnd.at(-1)] as const);
  const exposures = leastOf(
    ours.map(([action, moment]) => [action, moment ? [moment] : []]),
    knowledge,
  );

  const alike = new Map<string, Moment[]>();
  for (const [action, moment] of ours) {
    if (!moment || !dependsOnMoment(action.tool)) continue;
    const { family } = likenessOf(action);
    const moments = alike.get(family) ?? [];
    alike.set(family, moments);
    moments.push(moment);
  }
  const theirs = person.filter(hasExposure).map((action): Weighing => {
    const moments = dependsOnMoment(action.tool) ? (alike.get(likenessOf(action).family) ?? atEnd) : atEnd.slice(-1);
    return [action, moments.length > MOST_MOMENTS ? [] : moments];
  });
  return new Map([...exposures, ...leastOf(theirs, knowledge)]);
}

function hasExposure({ tool }: Compared): boolean {
  return tool?.exposure !== undefined;
}

function dependsOnMoment(tool: ToolSpec | undefined): boolean {
  return tool?.exposure?.reads.some(([name]) => name === "context" || name === "facts" || name === "history") === true;
}

type Weighing = readonly [action: Compared, moments: readonly Moment[]];

/** It goes through the run once, since `latest` keeps an index for as long as one history grows. */
function leastOf(weighings: readonly Weighing[], { agent, history }: Knowledge): Map<Compared, number> {
  const inOrder = weighings
    .flatMap(([action, moments]) => moments.map((moment) => ({ action, ...moment })))
    .sort((a, b) => a.after - b.after);
  const least = new Map<Compared, number>();
  const earlier: EarlierCall[] = [];
  for (const { action, context, after } of inOrder) {
    for (const call of history.slice(earlier.length, after)) earlier.push(call);
    const exposure = exposureOf(action, agent, context, earlier);
    if (exposure !== undefined) least.set(action, Math.min(exposure, least.get(action) ?? exposure));
  }
  return least;
}

function exposureOf(
  { action, tool }: Compared,
  agent: string,
  context: JsonObject,
  history: CallHistory,
): number | undefined {
  // With their digests, redacted values look up their own records and no other's.
  const call = { agent, tool: action.tool, args: comparable(action), context };
  const { scope } = workOutFacts(tool ?? {}, { ...call, facts: action.facts ?? {} }, history);
  const value = tool?.exposure?.evaluate(scope, history).value;
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
}
