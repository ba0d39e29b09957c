import { formatDuration } from "../../base/duration.ts";
import type { Trial } from "../../base/records.ts";
import type { Criteria } from "../../base/spec.ts";
import { amount, counted, percent } from "../../base/text.ts";
import {
  isMeasure,
  MEASURES,
  type Measure,
  type Measurements,
  type MeasureName,
  type ProseSample,
} from "./measures.ts";

/** One criterion, measured beside required. It is printed as JSON just as it is. */
export interface Criterion {
  readonly name: MeasureName | "prose_read" | "evals" | "rehearsed" | "signer" | "effects";
  readonly required: number | boolean | string;
  /** `null` when there is nothing to measure it on. */
  readonly measured: number | boolean | string | null;
  readonly met: boolean;
  readonly note?: string;
}

export interface Check {
  readonly result: "PASS" | "HOLD";
  readonly criteria: readonly Criterion[];
  /** Why it holds, a line for each cause. */
  readonly reasons: readonly string[];
}

export function checkCriteria(written: Criteria | undefined, given: Measurements): Check {
  if (!written || !Object.entries(written).some(([name, bar]) => isMeasure(name) && bar !== undefined)) {
    const reason = `no criteria are written for this stage: add a measure such as \`cases\` to \`criteria.${given.stage}\``;
    return { result: "HOLD", criteria: [], reasons: [reason] };
  }
  const bars = withDefaults(written, given);
  const criteria = [
    ...Object.keys(MEASURES)
      .filter(isMeasure)
      .flatMap((name) => measure(name, bars, given)),
    ...(given.prose?.size ? [proseRead(given.prose)] : []),
    ...(given.evalsRequired ? [trial("evals", "eval", given.evaluation)] : []),
    ...(bars.rehearsed ? [trial("rehearsed", "rehearse", given.rehearsal)] : []),
    ...(bars.signer === undefined ? [] : [signer(bars.signer, given.owners ?? [])]),
    ...(given.redefined?.length ? [effects(given.redefined)] : []),
  ];
  const reasons = criteria.filter(({ met }) => !met).map(reasonOf);
  return { result: reasons.length === 0 ? "PASS" : "HOLD", criteria, reasons };
}

function withDefaults(written: Criteria, { stage, tally }: Measurements): Criteria {
  // A canary's runs are judged only by review. Criteria that ask for none are not held up by a default.
  const isJudged = stage === "shadow" || tally.reviewed > 0;
  return {
    ...written,
    cases: Math.max(written.cases ?? 1, 1),
    riskier: written.riskier ?? (isJudged ? 0 : undefined),
    blocked: written.blocked ?? 0,
    undecided: written.undecided ?? (stage === "shadow" ? 0 : undefined),
    // Not every agent is watched, so this is shown only once there is something to hold for.
    refuted: written.refuted ?? (tally.findings.REFUTED > 0 ? 0 : undefined),
    uncertain: written.uncertain ?? (written.refuted === undefined ? undefined : 0),
  };
}

function measure(name: MeasureName, bars: Criteria, given: Measurements): Criterion[] {
  const required = bars[name];
  if (required === undefined) return [];
  const { bound, read } = MEASURES[name];
  const { measured, ...remark } = read(given, bars);
  const met = measured !== null && (bound === "at least" ? measured >= required : measured <= required);
  return [{ name, required, measured, met, ...remark }];
}

function proseRead({ size, read, waiting, erased }: ProseSample): Criterion {
  const criterion = { name: "prose_read", required: size, measured: read, met: read === size } as const;
  const notes = [
    waiting > 0 && `rule on the ${counted(waiting, "run")} in \`review --prose\``,
    erased > 0 && `${counted(erased, "run")} of the sample had no ruling when erased, and cannot be read`,
  ].filter((note) => note !== false);
  return notes.length > 0 ? { ...criterion, note: notes.join("; ") } : criterion;
}

function trial(name: "evals" | "rehearsed", command: string, newest: Trial | undefined): Criterion {
  const criterion = { name, required: true, measured: newest?.passed ?? null, met: newest?.passed === true };
  return newest ? criterion : { ...criterion, note: `\`${command}\` has not run on this release under these criteria` };
}

function signer(required: string, owners: readonly string[]): Criterion {
  if (owners.includes(required)) return { name: "signer", required, measured: required, met: true };
  return {
    name: "signer",
    required,
    measured: null,
    met: false,
    note: `\`${required}\` is not an owner of this agent`,
  };
}

/** Runs are judged by today's effects, so calling a write a read or a handoff would hide what was done with it. */
function effects(redefined: readonly string[]): Criterion {
  const tools = redefined.map((tool) => `\`${tool}\``).join(", ");
  const note = `this release ran ${tools} under another \`effect\`: check it with the config that it ran with`;
  return { name: "effects", required: "unchanged", measured: "edited", met: false, note };
}

function reasonOf(criterion: Criterion): string {
  const { name, note } = criterion;
  const { measured, required } = inWords(criterion);
  if (criterion.measured === null) return `\`${name}\` is missing: ${note}`;
  return `\`${name}\` is ${measured}, and must be ${required}${note ? ` (${note})` : ""}`;
}

const FORMATS: Readonly<Record<Measure["unit"], (value: number) => string>> = {
  count: amount,
  cost: amount,
  rate: percent,
  duration: formatDuration,
};

/** A criterion's two sides as people read them. A miss is never rounded into looking like the bar itself. */
export function inWords({ name, required, measured, met }: Criterion): { measured: string; required: string } {
  if (name === "prose_read")
    return { measured: amount(Number(measured)), required: `at least ${amount(Number(required))}` };
  if (!isMeasure(name)) return { measured: wordFor(measured), required: wordFor(required) };
  const { bound, unit } = MEASURES[name];
  const bar = FORMATS[unit](Number(required));
  const value = measured === null ? wordFor(measured) : FORMATS[unit](Number(measured));
  const nearMiss = !met && value === bar ? (bound === "at least" ? "just under " : "just over ") : "";
  return { measured: nearMiss + value, required: `${bound} ${bar}` };
}

function wordFor(value: Criterion["measured"]): string {
  if (typeof value === "boolean") return value ? "passed" : "failed";
  return value === null ? "missing" : String(value);
}
