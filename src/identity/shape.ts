import { isList, isObject, type Json } from "../base/json.ts";
import type { Path } from "../base/path.ts";
import type { Comparison } from "../base/spec.ts";
import { type Matcher, type MatchKeys, unmatched } from "./matching.ts";
import { textForm } from "./text.ts";

/**
 * A value in normal form, which is the one meaning of "the same": keys in order, no `null` fields, one spelling of each
 * text, nothing that is ignored, and each tolerance and unordered list in its place.
 */
export interface Shape extends MatchKeys {
  readonly kind: "scalar" | "object" | "list" | "unordered";
  readonly value: Json;
  readonly children: ReadonlyMap<string, Shape>;
  /** On a number that has a tolerance. */
  readonly within?: number;
}

/** A place where two actions' arguments differ. A side that has nothing there is absent. */
export interface FieldDifference {
  /** Dotted, such as `flights.0.date`. */
  readonly path: string;
  readonly agent?: Json;
  readonly person?: Json;
}

export const EXACTLY: Comparison = { ignore: [], unordered: [], tolerance: [] };

const NO_CHILDREN: ReadonlyMap<string, Shape> = new Map();

/** Positions are scaled down, so that no sum of them overflows. */
const SCALE = 2 ** -32;

/** Makes the slack strictly wider than any rounding in a sum of positions. */
const ROUNDING = 1e-9;

const SHAPES: Matcher<Shape, Shape> = { keys: (shape) => shape, matches: agree };

export function shapeOf(value: Json, rules: Comparison): Shape {
  if (isList(value)) return listShape(value, rules);
  if (isObject(value)) {
    const children = Object.entries(value)
      .filter(([key, child]) => child !== null && !isIgnored(rules, [key]))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([key, child]) => [key, shapeOf(child, below(rules, [key]))] as const);
    return container("object", value, children);
  }
  const identity = JSON.stringify(typeof value === "string" ? textForm(value) : value);
  const within = rules.tolerance.find(({ path }) => path.length === 0)?.within;
  if (typeof value !== "number" || within === undefined) {
    return { kind: "scalar", value, children: NO_CHILDREN, identity, family: identity, position: 0, slack: ROUNDING };
  }
  const position = SCALE * value;
  const slack = SCALE * within * (1 + ROUNDING) + SCALE * ROUNDING * (Math.abs(value) + 1);
  return { kind: "scalar", value, children: NO_CHILDREN, identity, family: `~${within}`, position, slack, within };
}

/** The `identity` of a value's shape under `EXACTLY`. Every call needs it, and this way builds no shapes. */
export function spellingOf(value: Json): string {
  if (isList(value)) return `[${value.map(spellingOf).join()}]`;
  if (!isObject(value)) return JSON.stringify(typeof value === "string" ? textForm(value) : value);
  let fields = "";
  for (const key of Object.keys(value).sort()) {
    const child = value[key] ?? null;
    if (child !== null) fields += `${fields && ","}${JSON.stringify(key)}${spellingOf(child)}`;
  }
  return `{${fields}}`;
}

function listShape(list: readonly Json[], rules: Comparison): Shape {
  const children = list.flatMap((item, index) => {
    const steps = [String(index), "*"];
    return isIgnored(rules, steps) ? [] : [[String(index), shapeOf(item, below(rules, steps))] as const];
  });
  return container(rules.unordered.some((path) => path.length === 0) ? "unordered" : "list", list, children);
}

function container(kind: Shape["kind"], value: Json, children: readonly (readonly [string, Shape])[]): Shape {
  const text = (key: "identity" | "family"): string => {
    if (kind === "object") return `{${children.map(([name, child]) => JSON.stringify(name) + child[key]).join()}}`;
    const items = children.map(([, child]) => child[key]);
    return `[${(kind === "unordered" ? items.sort() : items).join()}]`;
  };
  // Summed in sorted order, so that the order of an unordered list cannot change a rounding.
  const tolerant = children.map(([, child]) => child).filter((child) => child.family !== child.identity);
  tolerant.sort((a, b) => a.position - b.position);
  const identity = text("identity");
  return {
    kind,
    value,
    children: new Map(children),
    identity,
    family: tolerant.length === 0 ? identity : text("family"),
    position: tolerant.reduce((sum, child) => sum + child.position, 0),
    slack: tolerant.reduce((sum, child) => sum + child.slack, 0) || ROUNDING,
  };
}

function isIgnored({ ignore }: Comparison, steps: Path): boolean {
  return ignore.some(([step = "", ...rest]) => rest.length === 0 && steps.includes(step));
}

/** The rules that apply inside a child, which any of `steps` names. */
function below(rules: Comparison, steps: Path): Comparison {
  const { ignore, unordered, tolerance } = rules;
  if (ignore.length + unordered.length + tolerance.length === 0) return rules;
  const inside = ([step, ...rest]: Path): Path[] => (step !== undefined && steps.includes(step) ? [rest] : []);
  return {
    ignore: ignore.flatMap(inside),
    unordered: unordered.flatMap(inside),
    tolerance: tolerance.flatMap(({ path, within }) => inside(path).map((rest) => ({ path: rest, within }))),
  };
}

/** Every part of a shape that a path reaches. Those of an unordered list come in one order. */
export function shapeAt(shape: Shape, [step, ...rest]: Path): Shape[] {
  if (step === undefined) return shape.value === null ? [] : [shape];
  const isEveryItem = step === "*" && shape.kind !== "object";
  const children = isEveryItem ? [...shape.children.values()] : [shape.children.get(step) ?? []].flat();
  const found = children.flatMap((child) => shapeAt(child, rest));
  return shape.kind === "unordered" ? found.sort((a, b) => (a.identity < b.identity ? -1 : 1)) : found;
}

/** Order 17 and order "17" are one order, so where a repeat is looked for, text that spells a number is that number. */
export function withNumbers(value: Json): Json {
  if (typeof value === "string") return /^-?\d/.test(value) && String(Number(value)) === value ? Number(value) : value;
  if (isList(value)) return value.map(withNumbers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, withNumbers(child)]));
}

export function agree(a: Shape, b: Shape): boolean {
  if (a.family !== b.family) return false;
  if (a.identity === b.identity) return true;
  if (a.within !== undefined) return isWithin(Number(a.value), Number(b.value), a.within);
  if (a.kind === "unordered") {
    return unmatched([...a.children.values()], [...b.children.values()], SHAPES)[0].length === 0;
  }
  const others = [...b.children.values()];
  return [...a.children.values()].every((child, at) => others[at] !== undefined && agree(child, others[at]));
}

/** In binary, 40.01 - 40 is not quite 0.01, so the error of writing each number down is allowed for. */
function isWithin(a: number, b: number, within: number): boolean {
  return Math.abs(a - b) <= within + Number.EPSILON * (Math.max(Math.abs(a), Math.abs(b)) + within);
}

/** The innermost places where two shapes disagree. */
export function differingFields(agent: Shape | undefined, person: Shape | undefined, path: Path): FieldDifference[] {
  if (agent && person && agree(agent, person)) return [];
  if (!agent || agent.kind !== person?.kind || agent.kind === "scalar" || agent.kind === "unordered") {
    return [{ path: path.join("."), ...(agent && { agent: agent.value }), ...(person && { person: person.value }) }];
  }
  return [...new Set([...agent.children.keys(), ...person.children.keys()])].flatMap((key) =>
    differingFields(agent.children.get(key), person.children.get(key), [...path, key]),
  );
}
