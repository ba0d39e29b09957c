import { sha256 } from "../base/digest.ts";
import type { Json } from "../base/json.ts";
import { overlaps, type Path, valuesAt } from "../base/path.ts";
import type { Comparison, ToolSpec } from "../base/spec.ts";
import { spellingOf, withNumbers } from "../base/spelling.ts";
import { format1RepeatKey } from "./format-1.ts";
import { comparable, conceal, type KeptArgs, keyedDigest, type RedactionKey } from "./redaction.ts";
import { agree, EXACTLY, repeatShapeOf, type Shape, shapeAt } from "./shape.ts";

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

interface GivenCall {
  readonly tool: string;
  readonly args: Json;
  /** What the model sent, where a schema has made something else of it. */
  readonly sent?: Json;
}

/** Half a SHA-256 leaves no chance of a collision, and tells these keys from those of format 1. */
const KEY_LENGTH = 32;

export function identify(tool: ToolSpec | undefined, given: GivenCall, key: RedactionKey | undefined): CallIdentity {
  const { args, digests } = conceal(tool, given.args, key);
  // `redact` may have been edited since an earlier call, so a text is looked for both with the key and without.
  const keysOf = (text: string, isSecret: boolean): CallKeys => {
    const named = `${given.tool}\n${text}`;
    const plain = sha256(named).slice(0, KEY_LENGTH);
    if (key === undefined && !isSecret) return [plain];
    const keyed = keyedDigest(key, named).slice(0, KEY_LENGTH);
    return isSecret ? [keyed, plain] : [plain, keyed];
  };

  // A schema may rename a field, so a redacted value can be anywhere in what was sent.
  const isSecret = digests !== undefined || (given.sent !== undefined && key !== undefined);
  const call = keysOf(spellingOf(given.sent ?? given.args), isSecret);
  if (!tool || tool.oncePer === "call") return { args, digests, call };

  const acrossCases = (keys: CallKeys): CallKeys | undefined =>
    tool.oncePer === "target" ? [...keys, format1RepeatKey(given.tool, tool, given.args)] : undefined;
  if (tool.target) {
    const { target: paths, redact, compare } = tool;
    const isHidden = digests !== undefined && paths.some((path) => redact.some((other) => overlaps(path, other)));
    const ordered = keysOf(targetText(given.args, paths), isHidden);
    // A rule may have been added since an earlier call, so the target is also looked for without it.
    const loosened = targetRules(compare || EXACTLY, paths).map((rules) =>
      keysOf(targetText(given.args, paths, rules), isHidden),
    );
    const repeat = loosened.reduce<CallKeys>((others, keys) => [...keys, ...others], ordered);
    return { args, digests, call, repeat, target: acrossCases(repeat) };
  }

  const rules = repeatRules(tool);
  const { family, identity } = repeatShapeOf(given.args, rules);
  const sent = given.sent === undefined ? undefined : repeatShapeOf(given.sent, rules);
  const asSent = sent?.identity === identity ? undefined : sent;
  const repeat = keysOf(family, isSecret);
  const repeatAsSent = asSent && keysOf(asSent.family, isSecret);
  if (tool.oncePer !== "target") return { args, digests, call, repeat, repeatAsSent };
  const target = acrossCases([...keysOf(identity, isSecret), ...keysOf(spellingOf(withNumbers(given.args)), isSecret)]);
  const targetAsSent = asSent && keysOf(asSent.identity, isSecret);
  return { args, digests, call, repeat, repeatAsSent, target, targetAsSent };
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
  const [left = [], right = []] = [a, b].map((each) => onlyTolerant(repeatShapeOf(comparable(each), rules)));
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

/** The rules that make two targets one, with the loosest last. A list that is no part of the target does not order it. */
function targetRules({ unordered, together = [], normalize = [] }: Comparison, paths: readonly Path[]): Comparison[] {
  const groups = together.map((group) => group.filter((list) => paths.some((path) => overlaps(list, path))));
  return [
    ...(unordered.length > 0 ? [{ ...EXACTLY, unordered }] : []),
    ...(groups.length + normalize.length > 0 ? [{ ...EXACTLY, unordered, together: groups, normalize }] : []),
  ];
}

/** The order in which a config lists its paths means nothing. */
function targetText(args: Json, paths: readonly Path[], rules?: Comparison): string {
  const shape = rules && repeatShapeOf(args, rules);
  const textsAt = (path: Path): string[] =>
    shape
      ? shapeAt(shape, path).map(({ identity }) => identity)
      : valuesAt(args, path).flatMap((value) => (value === null ? [] : [spellingOf(withNumbers(value))]));
  return `target ${paths
    .map((path) => `${JSON.stringify(path)}[${textsAt(path).join()}]`)
    .sort()
    .join()}`;
}
