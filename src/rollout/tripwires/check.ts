import { Decimal } from "decimal.js";
import { formatDuration } from "../../base/duration.ts";
import type { DriftTripwire, TotalTripwire, Tripwire, WindowTripwire } from "../../base/spec.ts";
import type { Cusum } from "./run-length.ts";

/** Enough precision for every digit of any sum of doubles, so that adding never rounds. */
const Exact = Decimal.clone({ precision: 1_000 });
const MILLION = 1_000_000;
/** A double holds this many decimal digits for certain. */
const SURE_DIGITS = 15;

/** Running figures after a claim. Each claim carries them forward, so no check has to read the claims before it. */
export interface Counters {
  /** By tool: all exposure ever claimed, in millionths. Decimals as text, so that sums stay exact. */
  readonly exposure: Readonly<Record<string, string>>;
  /** By release, then by detector: the level since the last resume. */
  readonly levels: Readonly<Record<string, Readonly<Record<string, number>>>>;
}

export const NO_COUNTERS: Counters = { exposure: {}, levels: {} };

/** What the tripwires need to know of an agent's earlier live actions. */
export interface History {
  readonly tally: Counters;
  /** By `window` tripwire: the tools of the latest actions that it counts since the last resume, up to `window` - 1. */
  readonly recent: ReadonlyMap<string, readonly string[]>;
  /** By `total` tripwire: the tally when its period began. */
  readonly before: ReadonlyMap<string, Counters>;
  /** Writes found `REFUTED` since the release went live or was last resumed. */
  readonly refuted: number;
}

export interface Candidate {
  readonly release: string;
  readonly tool: string;
  readonly exposure?: number;
  readonly detectors: Readonly<Record<string, Cusum>>;
}

export interface Trip {
  readonly tripwire: string;
  readonly reason: string;
}

/** The tally if this action is claimed. */
export function countersAfter(tripwires: readonly Tripwire[], tally: Counters, action: Candidate): Counters {
  const { release, tool } = action;
  const levels = tripwires.flatMap((tripwire) => {
    const detector = tripwire.kind === "drift" ? ownValue(action.detectors, tripwire.name) : undefined;
    if (tripwire.kind !== "drift" || !detector) return [];
    const key = levelKey(tripwire, detector);
    const move = tripwire.tools.includes(tool) ? detector.up : tripwire.among.includes(tool) ? -detector.down : 0;
    return [[key, Math.max(0, (tally.levels[release]?.[key] ?? 0) + move)] as const];
  });
  return {
    exposure: action.exposure
      ? { ...tally.exposure, [tool]: exposureOf(tally, [tool]).plus(millionths(action.exposure)).toFixed() }
      : tally.exposure,
    levels: levels.length > 0 ? { ...tally.levels, [release]: Object.fromEntries(levels) } : tally.levels,
  };
}

/** Every tripwire that this action would trip. `after` is the tally with the action counted. */
export function tripsOf(tripwires: readonly Tripwire[], history: History, action: Candidate, after: Counters): Trip[] {
  return tripwires.flatMap((tripwire) => {
    const reason = tripwire.tools.includes(action.tool) ? check(tripwire, history, action, after) : undefined;
    return reason === undefined ? [] : [{ tripwire: tripwire.name, reason }];
  });
}

function check(tripwire: Tripwire, history: History, action: Candidate, after: Counters): string | undefined {
  switch (tripwire.kind) {
    case "window":
      return checkWindow(tripwire, [action.tool, ...(history.recent.get(tripwire.name) ?? [])]);
    case "total":
      return checkTotal(tripwire, history.before.get(tripwire.name) ?? NO_COUNTERS, after);
    case "drift":
      return checkDrift(tripwire, action, after);
    case "refuted":
      return history.refuted >= tripwire.refuted
        ? `refuted writes: ${history.refuted}, limit ${tripwire.refuted}`
        : undefined;
  }
}

function checkWindow({ tools, window, above }: WindowTripwire, last: readonly string[]): string | undefined {
  const hits = last.filter((tool) => tools.includes(tool)).length;
  if (last.length < window || hits / window <= above) return undefined;
  return `${hits} of the last ${window} actions were ${tools.join(" or ")}, a share above ${above}`;
}

function checkTotal({ tools, total, per }: TotalTripwire, before: Counters, after: Counters): string | undefined {
  const sum = exposureOf(after, tools).minus(exposureOf(before, tools));
  if (sum.lte(millionths(total))) return undefined;
  return `exposure in ${formatDuration(per)} would reach ${sum.div(MILLION).toFixed()}, above ${total}`;
}

function checkDrift(tripwire: DriftTripwire, { release, detectors }: Candidate, after: Counters): string | undefined {
  const detector = ownValue(detectors, tripwire.name);
  if (!detector) return "the sign-off holds no detector for this tripwire";
  const level = after.levels[release]?.[levelKey(tripwire, detector)] ?? 0;
  if (level < detector.alarm) return undefined;
  return `${tripwire.tools.join(" or ")} is used more than in shadow: level ${level}, alarm at ${detector.alarm}`;
}

/** The step sizes are part of the key, so that a recalibrated detector starts again from zero. */
function levelKey({ name }: DriftTripwire, { up, down }: Cusum): string {
  return `${name} +${up} -${down}`;
}

function exposureOf(tally: Counters, tools: readonly string[]): Decimal {
  return Exact.sum(0, ...tools.map((tool) => ownValue(tally.exposure, tool) ?? 0));
}

/** An amount as it is written, less the binary noise of one that the agent computed, such as 0.30000000000000004. */
function millionths(amount: number): Decimal {
  const written = new Exact(amount).times(MILLION);
  return written.toDecimalPlaces(Math.max(0, SURE_DIGITS - 1 - written.e));
}

function ownValue<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}
