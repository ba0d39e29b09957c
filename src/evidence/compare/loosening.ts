import { isList, isObject, type Json } from "../../base/json.ts";
import { overlaps, type Path, parsePath, valuesAt } from "../../base/path.ts";
import type { Comparison, Normalizer, ToolSpec } from "../../base/spec.ts";
import { isRedacted } from "../../identity/normalize.ts";
import { agree, EXACTLY, type FieldDifference, shapeOf } from "../../identity/shape.ts";
import type { Difference } from "./differences.ts";
import { inArguments } from "./exposure.ts";

/** One addition to a tool's `compare`. None is `ignore` or `tolerance`, which would let a wrong value pass unseen. */
export type Loosening = { readonly tool: string } & (
  | { readonly key: "normalize"; readonly path: Path; readonly step: Extract<Normalizer, string> }
  | { readonly key: "unordered"; readonly lists: readonly Path[] }
  | { readonly key: "prose"; readonly path: Path }
);

const STEPS = [["case"], ["space"], ["number"], ["case", "space"]] as const;

/** A pair that differs in more places is no near miss. */
const MOST_FIELDS = 32;
const LONGEST_PATH = 200;

/** Text is taken for prose only if each side has so many words. */
const FEWEST_WORDS = 3;

/** The last word of an argument's name, where that says who, what or how much, whether or not the config does. */
const EXACT_NAMES = new Set(
  `account address amount bcc cc city date email iban id key name number path phone price quantity query recipient sql
  street time to total url`.split(/\s+/),
);

/** What would make two calls of a tool equal. There is no answer if nothing small would. */
export function looseningsFor(tool: ToolSpec, { kind, agent, person, fields }: Difference): Loosening[] | undefined {
  if (kind !== "other_args" || !agent || !person || !tool.compare || fields.length > MOST_FIELDS) return undefined;
  if (
    fields.some((field) => field.path.length > LONGEST_PATH || isRedacted([field.agent ?? null, field.person ?? null]))
  )
    return undefined;
  const found = fields.flatMap((field) => {
    const place = parsePath(field.path);
    return reordering(tool, place, agent.args, person.args) ?? ofValue(tool, patternOf(place, agent.args), field);
  });
  const rules = loosened(tool.compare, found);
  return agree(shapeOf(agent.args, rules), shapeOf(person.args, rules)) ? found : undefined;
}

/** A path in which `*` stands for each index. */
function patternOf(place: Path, args: Json): Path {
  return place.map((step, at) => (isList(valuesAt(args, place.slice(0, at))[0]) ? "*" : step));
}

/** Lists of one length side by side may be pairs, so they are freed only together. */
function reordering({ name }: ToolSpec, place: Path, ours: Json, theirs: Json): Loosening[] | undefined {
  const anyOrder = { ...EXACTLY, unordered: [[]] };
  for (let length = 1; length < place.length; length++) {
    const [[left], [right = null]] = [valuesAt(ours, place.slice(0, length)), valuesAt(theirs, place.slice(0, length))];
    if (left === undefined || !isList(left) || !agree(shapeOf(left, anyOrder), shapeOf(right, anyOrder))) continue;
    const parent = place.slice(0, length - 1);
    const [holder] = valuesAt(ours, parent);
    if (!isObject(holder)) continue;
    const lists = Object.entries(holder)
      .filter(([, other]) => isList(other) && other.length === left.length)
      .map(([key]) => key)
      .sort();
    return [{ tool: name, key: "unordered", lists: lists.map((key) => [...patternOf(parent, ours), key]) }];
  }
  return undefined;
}

function ofValue(tool: ToolSpec, path: Path, { agent, person }: FieldDifference): Loosening[] {
  if (agent === undefined || person === undefined) return [];
  const steps = STEPS.find((each) => {
    const rules = { ...EXACTLY, normalize: [{ path: [], steps: each }] };
    return agree(shapeOf(agent, rules), shapeOf(person, rules));
  });
  if (steps) return steps.map((step) => ({ tool: tool.name, key: "normalize", path, step }));
  return isSentence(agent) && isSentence(person) && !mustBeExact(tool, path)
    ? [{ tool: tool.name, key: "prose", path }]
    : [];
}

function isSentence(value: Json): boolean {
  return (
    typeof value === "string" &&
    value.split(/\s+/).filter((word) => /^\p{L}+\p{P}?$/u.test(word)).length >= FEWEST_WORDS
  );
}

function mustBeExact({ target = [], exposure, recipient, facts }: ToolSpec, path: Path): boolean {
  const read = [exposure, recipient, ...(facts?.values() ?? [])].flatMap((expression) => expression?.reads ?? []);
  if ([...target, ...inArguments(read)].some((other) => overlaps(path, other))) return true;
  return path.some((name) => {
    const words = name.split(/[^\p{L}]+|(?<=\p{Ll})(?=\p{Lu})/u).map((word) => word.toLowerCase());
    // The fields of an `email` may be prose, and those of an `address` are not.
    const last = words.findLast(Boolean)?.replace(/(?<!s)s$/, "") ?? "";
    return words.includes("address") || (name === path.findLast((step) => step !== "*") && EXACT_NAMES.has(last));
  });
}

/** A comparison with some additions, each of which is made once. */
export function loosened(rules: Comparison, changes: readonly Loosening[]): Comparison {
  const nameOf = (path: Path): string => path.join(".");
  const prose = new Map(rules.prose?.map((path) => [nameOf(path), path]));
  const normalize = new Map(rules.normalize?.map((rule) => [nameOf(rule.path), rule]));
  const groups = [...rules.unordered.map((path) => [path]), ...(rules.together ?? [])];
  for (const change of changes) {
    if (change.key === "prose") prose.set(nameOf(change.path), change.path);
    else if (change.key === "normalize") {
      const steps = normalize.get(nameOf(change.path))?.steps ?? [];
      normalize.set(nameOf(change.path), { path: change.path, steps: [...new Set([...steps, change.step])] });
    } else {
      const taken = new Set(groups.flat().map(nameOf));
      if (!change.lists.some((path) => taken.has(nameOf(path)))) groups.push(change.lists);
    }
  }
  return {
    ...rules,
    unordered: groups.filter(({ length }) => length === 1).flat(),
    together: groups.filter(({ length }) => length > 1),
    normalize: [...normalize.values()],
    prose: [...prose.values()],
  };
}
