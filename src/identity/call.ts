import { canonical, digest, sha256 } from "../base/digest.ts";
import type { Json } from "../base/json.ts";
import { overlaps, type Path, valuesAt } from "../base/path.ts";
import type { Comparison, ToolSpec } from "../base/spec.ts";
import { comparable, conceal, type KeptArgs, keyedDigest, type RedactionKey } from "./redaction.ts";
import { agree, EXACTLY, type Shape, shapeAt, shapeOf, withNumbers } from "./shape.ts";

/** A digest to record, followed by any others that the same thing may have been recorded under. */
export type CallKeys = readonly [recorded: string, ...others: string[]];

/** How a call is recognised when it comes again, and what the ledger keeps of its arguments. */
export interface CallIdentity extends KeptArgs {
  /** The same for two calls whose arguments differ only in spelling. Redeliveries and approvals go by it. */
  readonly call: CallKeys;
  /** The same for two calls of which one may repeat the other. Absent where repeats are fine. */
  readonly repeat?: CallKeys;
  /** The same again for what the model sent, where a schema has added to that, perhaps a fresh value each time. */
  readonly repeatAsSent?: CallKeys;
  /** For `once_per: target`, what no other case may claim. */
  readonly target?: CallKeys;
  readonly targetAsSent?: CallKeys;
}

interface Call {
  readonly tool: string;
  readonly args: Json;
  /** What the model sent, where a schema has made something else of it. */
  readonly sent?: Json;
}

export function identify(tool: ToolSpec | undefined, given: Call, key: RedactionKey | undefined): CallIdentity {
  const { args, digests } = conceal(tool, given.args, key);
  // `redact` may have been edited since an earlier call, so a text is looked for both with the key and without.
  const keysOf = (texts: readonly string[], isSecret: boolean, inFormat1: string): CallKeys => {
    const named = [...new Set(texts)].map((text) => JSON.stringify(given.tool) + text);
    const keyed = key !== undefined || isSecret ? named.map((text) => keyedDigest(key, text)) : [];
    const plain = named.map((text) => sha256(text));
    const [first = inFormat1, ...others] = isSecret ? [...keyed, ...plain] : [...plain, ...keyed];
    return [first, ...others, inFormat1];
  };

  const exact = digest([given.tool, given.args]);
  const spelling = shapeOf(given.sent ?? given.args, EXACTLY).identity;
  // A schema may rename a field, so a redacted value can be anywhere in what was sent.
  const isSecret = digests !== undefined || (given.sent !== undefined && key !== undefined);
  const call = keysOf([spelling], isSecret, exact);
  if (!tool || tool.oncePer === "call") return { args, digests, call };

  const isAcrossCases = tool.oncePer === "target";
  const values = withNumbers(given.args);
  const rules = repeatRules(tool);
  if (tool.target) {
    const { target: paths, redact } = tool;
    const texts = [{ ...EXACTLY, unordered: rules.unordered }, EXACTLY].map((each) => targetText(values, paths, each));
    const isHidden = digests !== undefined && paths.some((path) => redact.some((other) => overlaps(path, other)));
    const repeat = keysOf(texts, isHidden, format1Target(given, paths));
    return { args, digests, call, repeat, target: isAcrossCases ? repeat : undefined };
  }
  const { family, identity } = shapeOf(values, rules);
  const sent = given.sent === undefined ? undefined : shapeOf(withNumbers(given.sent), rules);
  const asSent = sent?.identity === identity ? undefined : sent;
  const target = isAcrossCases ? keysOf([identity, shapeOf(values, EXACTLY).identity], isSecret, exact) : undefined;
  const targetAsSent = target && asSent && keysOf([asSent.identity], isSecret, exact);
  const repeatAsSent = asSent && keysOf([asSent.family], isSecret, exact);
  return { args, digests, call, repeat: keysOf([family], isSecret, exact), repeatAsSent, target, targetAsSent };
}

/** Every key under which another case may hold a call's target. */
export function targetKeys({ target, targetAsSent }: CallIdentity): string[] {
  return [...(target ?? []), ...(targetAsSent ?? [])];
}

/** Calls with one `repeat` key may still differ by more than a tolerance. */
export function isWithinTolerance(tool: ToolSpec | undefined, a: KeptArgs, b: KeptArgs): boolean {
  if (!tool || tool.target) return true;
  const rules = repeatRules(tool);
  if (rules.tolerance.length === 0) return true;
  // Their keys say that all else is equal, or was computed by a schema.
  const [left = [], right = []] = [a, b].map((each) => onlyTolerant(shapeOf(withNumbers(comparable(each)), rules)));
  return left.every((shape, at) => right[at] !== undefined && agree(shape, right[at]));
}

function onlyTolerant({ children }: Shape): Shape[] {
  return [...children.values()].filter(({ family, identity }) => family !== identity);
}

/** Whether a call says what it acts on. Calls that did not would all have the same target. */
export function hasTarget({ target }: ToolSpec, args: Json): boolean {
  return !target || target.some((path) => valuesAt(args, path).some((value) => value !== null));
}

/** A call repeats one that the comparison with people would count as equal to it. */
function repeatRules({ compare, redact }: ToolSpec): Comparison {
  const rules = compare || EXACTLY;
  const tolerance = rules.tolerance.filter(({ path }) => !redact.some((other) => overlaps(path, other)));
  return { ...rules, tolerance };
}

/** The order in which a config lists its paths means nothing. */
function targetText(args: Json, paths: readonly Path[], rules: Comparison): string {
  const shape = shapeOf(args, rules);
  const found = paths.map((path) => [path.join("."), shapeAt(shape, path).map(({ identity }) => identity)]);
  return `target${canonical(Object.fromEntries(found))}`;
}

/** Format 1 ledgers hold targets by this digest, and their claims stay in force. */
function format1Target({ tool, args }: Call, paths: readonly Path[]): string {
  const valuesOf = (path: Path): Json[] =>
    valuesAt(args, path).flatMap((value) =>
      value === null ? [] : [typeof value === "number" ? String(value) : value],
    );
  return digest([tool, Object.fromEntries(paths.map((path) => [path.join("."), valuesOf(path)]))]);
}
