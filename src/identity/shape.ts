import { isList, isObject, type Json } from "../base/json.ts";
import type { Path } from "../base/path.ts";
import type { Comparison } from "../base/spec.ts";
import { textForm, withNumbers } from "../base/spelling.ts";
import { type Matcher, type MatchKeys, unmatched } from "./matching.ts";
import { normalized } from "./normalize.ts";

/**
 * A value in normal form, which is the one meaning of "the same": keys in order, no `null` fields, one spelling of each
 * text, nothing that is ignored or is prose, and each normalizer, tolerance and unordered list in its place.
 */
export interface Shape extends MatchKeys {
  /** A `column` is one of some lists that move together. Its children are in the order of the sorted rows. */
  readonly kind: "scalar" | "object" | "list" | "unordered" | "column";
  /** As it was given. */
  readonly value: Json;
  readonly children: ReadonlyMap<string, Shape>;
  /** On a number that has a tolerance. */
  readonly tolerant?: { readonly number: number; readonly within: number };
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

type Field = readonly [name: string, shape: Shape];

/** The rules for one part of a value, with paths that start there. */
interface Rules extends Required<Omit<Comparison, "prose">> {
  /** Text that spells a number is that number. */
  readonly readsNumbers: boolean;
}

export function shapeOf(value: Json, comparison: Comparison): Shape {
  return build(value, rulesOf(comparison, false));
}

/** The shape in which a repeat is looked for: as `shapeOf` after `withNumbers`, but normalizers see the value as it was given. */
export function repeatShapeOf(value: Json, comparison: Comparison): Shape {
  return build(value, rulesOf(comparison, true));
}

function rulesOf(comparison: Comparison, readsNumbers: boolean): Rules {
  const { ignore, unordered, tolerance, together = [], normalize = [], prose = [] } = comparison;
  return { ignore: [...ignore, ...prose], unordered, tolerance, together, normalize, readsNumbers };
}

function build(value: Json, rules: Rules): Shape {
  const steps = rules.normalize.flatMap(({ path, steps }) => (path.length === 0 ? steps : []));
  if (steps.length === 0 || value === null) return plainShape(value, value, rules);
  const inner = { ...rules, normalize: rules.normalize.filter(({ path }) => path.length > 0) };
  // A step may take only one of 17 and "17", and that must not make a repeat look new.
  const result = normalized(value, steps) ?? (rules.readsNumbers ? normalized(respelled(value), steps) : undefined);
  if (result === undefined) {
    // What a normalizer fails on equals only itself, and never what it has made of another value.
    const given = plainShape(value, value, { ...inner, tolerance: [] });
    return opaque(given, `!${given.identity}`);
  }
  if (!isList(value) && !isObject(value) && !isList(result) && !isObject(result))
    return plainShape(result, value, inner);
  if (steps.every((step) => typeof step === "string")) return plainShape(result, value, inner);
  // An expression may rearrange what it is given, so paths lead to the parts as they were.
  return opaque(plainShape(value, value, inner), plainShape(result, value, { ...inner, tolerance: [] }).identity);
}

/** A shape that is compared as a whole, by the given identity. */
function opaque({ value, children }: Shape, identity: string): Shape {
  return { kind: "scalar", value, children, identity, family: identity, position: 0, slack: ROUNDING };
}

function respelled(value: Json): Json {
  return typeof value === "number" ? String(value) : withNumbers(value);
}

function plainShape(value: Json, given: Json, rules: Rules): Shape {
  if (isList(value)) return listShape(value, given, rules);
  if (!isObject(value)) return scalarShape(rules.readsNumbers ? withNumbers(value) : value, given, rules);
  const children = Object.entries(value)
    .filter(([key, child]) => child !== null && !isIgnored(rules, [key]))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, child]) => [key, build(child, below(rules, [key]))] as const);
  return container("object", given, withRowsSorted(children, rules));
}

function scalarShape(scalar: Json, value: Json, { tolerance }: Rules): Shape {
  const identity = JSON.stringify(typeof scalar === "string" ? textForm(scalar) : scalar);
  const within = tolerance.find(({ path }) => path.length === 0)?.within;
  if (typeof scalar !== "number" || within === undefined) {
    return { kind: "scalar", value, children: NO_CHILDREN, identity, family: identity, position: 0, slack: ROUNDING };
  }
  const position = SCALE * scalar;
  const slack = SCALE * within * (1 + ROUNDING) + SCALE * ROUNDING * (Math.abs(scalar) + 1);
  const tolerant = { number: scalar, within };
  return { kind: "scalar", value, children: NO_CHILDREN, identity, family: `~${within}`, position, slack, tolerant };
}

function listShape(list: readonly Json[], given: Json, rules: Rules): Shape {
  const children = list.flatMap((item, index) => {
    const steps = [String(index), "*"];
    return isIgnored(rules, steps) ? [] : [[String(index), build(item, below(rules, steps))] as const];
  });
  return container(rules.unordered.some((path) => path.length === 0) ? "unordered" : "list", given, children);
}

/** Puts an object's lists that move together into one order, moving whole rows. */
function withRowsSorted(fields: readonly Field[], { together }: Rules): readonly Field[] {
  if (together.length === 0) return fields;
  const sorted = new Map(fields);
  for (const group of together.filter((paths) => paths.every(({ length }) => length === 1))) {
    const lists = fields.filter(([name]) => group.some(([step]) => step === name));
    if (!lists.every(([, list]) => isWholeList(list))) continue;
    const order = rowOrder(lists.map(([, list]) => [...list.children.values()]));
    for (const [name, { value, children }] of lists) {
      const items = [...children];
      sorted.set(
        name,
        container(
          "column",
          value,
          order.flatMap((at) => (items[at] ? [items[at]] : [])),
        ),
      );
    }
  }
  return [...sorted];
}

/** Rows cannot be told in anything else, such as a list that is redacted. */
function isWholeList({ kind, children }: Shape): boolean {
  return kind === "list" && [...children.keys()].every((key, at) => key === String(at));
}

/** Full rows come first, so that the items of a shorter list stay beside their partners. */
function rowOrder(columns: readonly (readonly Shape[])[]): number[] {
  const rows = Array.from({ length: Math.max(...columns.map(({ length }) => length)) }, (_, at) => {
    const cells = columns.flatMap((column, index) => (column[at] ? [[String(index), column[at]] as const] : []));
    return { at, width: cells.length, shape: container("list", null, cells) };
  });
  const byText = (a: string, b: string): number => Number(a > b) - Number(a < b);
  rows.sort(
    (a, b) =>
      b.width - a.width ||
      byText(a.shape.family, b.shape.family) ||
      a.shape.position - b.shape.position ||
      byText(a.shape.identity, b.shape.identity),
  );
  return rows.map(({ at }) => at);
}

function container(kind: Shape["kind"], value: Json, children: readonly Field[]): Shape {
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

function isIgnored({ ignore }: Rules, steps: Path): boolean {
  return ignore.some(([step = "", ...rest]) => rest.length === 0 && steps.includes(step));
}

/** The rules that apply inside a child, which any of `steps` names. */
function below(rules: Rules, steps: Path): Rules {
  const { ignore, unordered, tolerance, together, normalize, readsNumbers } = rules;
  if (ignore.length + unordered.length + tolerance.length + together.length + normalize.length === 0) return rules;
  const inside = ([step, ...rest]: Path): Path[] => (step !== undefined && steps.includes(step) ? [rest] : []);
  const moved = <Rule extends { readonly path: Path }>(rule: Rule): Rule[] =>
    inside(rule.path).map((path) => ({ ...rule, path }));
  return {
    ignore: ignore.flatMap(inside),
    unordered: unordered.flatMap(inside),
    tolerance: tolerance.flatMap(moved),
    together: together.map((group) => group.flatMap(inside)).filter(({ length }) => length > 0),
    normalize: normalize.flatMap(moved),
    readsNumbers,
  };
}

/** Every part of a shape that a path reaches. Those of an unordered list come in one order. */
export function shapeAt(shape: Shape, [step, ...rest]: Path): Shape[] {
  if (step === undefined) return shape.value === null ? [] : [shape];
  const isEveryItem = step === "*" && isList(shape.value);
  const children = isEveryItem ? [...shape.children.values()] : [shape.children.get(step) ?? []].flat();
  const found = children.flatMap((child) => shapeAt(child, rest));
  return shape.kind === "unordered" ? found.sort((a, b) => (a.identity < b.identity ? -1 : 1)) : found;
}

export function agree(a: Shape, b: Shape): boolean {
  if (a.family !== b.family) return false;
  if (a.identity === b.identity) return true;
  if (a.tolerant && b.tolerant) return isWithin(a.tolerant.number, b.tolerant.number, a.tolerant.within);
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
  if (!agent || agent.kind !== person?.kind || (agent.kind !== "object" && agent.kind !== "list")) {
    return [{ path: path.join("."), ...(agent && { agent: agent.value }), ...(person && { person: person.value }) }];
  }
  return [...new Set([...agent.children.keys(), ...person.children.keys()])].flatMap((key) =>
    differingFields(agent.children.get(key), person.children.get(key), [...path, key]),
  );
}
