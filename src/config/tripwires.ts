import type { ToolSpec, Tripwire } from "../base/spec.ts";
import type { TripwireInput } from "./input.ts";
import type { Place } from "./place.ts";
import { checkNames, listedTools, positiveDuration, sortedSet } from "./values.ts";

type Tools = ReadonlyMap<string, ToolSpec>;

const KINDS: readonly (readonly (keyof TripwireInput)[])[] = [
  ["window", "above"],
  ["total", "per"],
  ["false_alarm_every"],
  ["refuted"],
];

export function compileTripwires(inputs: readonly TripwireInput[], tools: Tools, place: Place): Tripwire[] {
  checkNames(inputs, "tripwire", place);
  return inputs.flatMap((input, index) => {
    const here = place.at(index);
    return (isOneKind(input, here) && compileTripwire(input, tools, here)) || [];
  });
}

/** Every tool but the reads. They are the tools of a `refuted` tripwire that names none. */
export function actingTools(tools: Tools): string[] {
  return sortedSet([...tools.values()].filter(({ effect }) => effect !== "read").map(({ name }) => name));
}

/** What the share of `watched` is taken of, where `among` is not given. */
export function defaultAmong(watched: readonly string[], tools: Tools): string[] {
  const counted = [...tools.values()].filter(({ effect }) => effect === "write" || effect === "handoff");
  return sortedSet([...watched, ...counted.map(({ name }) => name)]);
}

function isOneKind(input: TripwireInput, place: Place): boolean {
  const [keys, other] = KINDS.filter((kind) => kind.some((key) => input[key] !== undefined));
  if (!keys || other) {
    place.report(
      `tripwire \`${input.name}\` must be of exactly one kind`,
      "give `window` and `above`, or `total` and `per`, or `false_alarm_every`, or `refuted`",
    );
    return false;
  }
  const needed = input.refuted === undefined ? (["tools", ...keys] as const) : keys;
  const missing = needed.filter((key) => input[key] === undefined);
  for (const key of missing) place.at(key).report(`tripwire \`${input.name}\` needs \`${key}\``);
  return missing.length === 0;
}

function compileTripwire(input: TripwireInput, listed: Tools, place: Place): Tripwire | undefined {
  const { name, window, above, total, per, false_alarm_every, refuted } = input;
  const tools = input.tools ? countedTools(input.tools, listed, place.at("tools")) : actingTools(listed);
  if (window !== undefined && above !== undefined) {
    checkThreshold(window, above, place.at("above"));
    return { kind: "window", name, tools, among: compileAmong(input, tools, listed, place), window, above };
  }
  if (false_alarm_every !== undefined) {
    const among = compileAmong(input, tools, listed, place);
    return { kind: "drift", name, tools, among, falseAlarmEvery: false_alarm_every };
  }
  if (input.among) place.at("among").reportKey("`among` goes only with `window` or `false_alarm_every`", "remove it");
  if (total !== undefined && per !== undefined) {
    checkExposures(input.tools ?? [], listed, place.at("tools"));
    return { kind: "total", name, tools, total, per: positiveDuration(per, place.at("per")) };
  }
  return refuted === undefined ? undefined : { kind: "refuted", name, tools, refuted };
}

function countedTools(names: readonly string[], tools: Tools, place: Place): string[] {
  for (const [index, name] of names.entries()) {
    if (tools.get(name)?.effect !== "read") continue;
    place.at(index).report(`\`${name}\` is a read, and tripwires do not count reads`, "name tools that act");
  }
  return listedTools(names, tools, place);
}

function compileAmong(input: TripwireInput, watched: readonly string[], tools: Tools, place: Place): string[] {
  const named = input.among && countedTools(input.among, tools, place.at("among"));
  const among = named ? sortedSet([...watched, ...named]) : defaultAmong(watched, tools);
  const isAllListed = (input.among ?? []).every((name) => tools.has(name));
  // A window of that kind is a cap on the number of actions, and `promote` says so. A drift could never be calibrated.
  if (input.false_alarm_every !== undefined && isAllListed && watched.length > 0 && among.length === watched.length) {
    place.report(
      `tripwire \`${input.name}\` counts only its own \`tools\`, so their share is always 100%`,
      "list what the agent does instead, such as a denial or a handoff, or limit the amount with `total`",
    );
  }
  return among;
}

function checkThreshold(window: number, above: number, place: Place): void {
  if (above === 1) place.report("a share is never above 1, so this can never trip", "lower `above`");
  if (1 / window > above) {
    place.report(`one action in ${window} is already above ${above}, so this must always trip`, "raise either number");
  }
}

function checkExposures(names: readonly string[], tools: Tools, place: Place): void {
  for (const [index, name] of names.entries()) {
    if (!tools.has(name) || tools.get(name)?.exposure) continue;
    const help = "give the tool one, such as `exposure: args.amount`, or `exposure: 1` to count calls";
    place.at(index).report(`\`total\` sums exposure, and \`${name}\` has no valid \`exposure\``, help);
  }
}
