import { isList, isObject, type Json, own } from "./json.ts";

/** The steps of a dotted path such as `flights.*.date`. `*` is every item of a list, and a number is one item. */
export type Path = readonly string[];

export function parsePath(text: string): Path {
  return text.split(".");
}

/** Every value that a path reaches. */
export function valuesAt(value: Json | undefined, path: Path): Json[] {
  let reached = value === undefined ? [] : [value];
  for (const step of path) {
    const parents = reached;
    reached = [];
    for (const parent of parents) for (const child of childrenAt(parent, step)) reached.push(child);
  }
  return reached;
}

function childrenAt(value: Json, step: string): readonly Json[] {
  if (isList(value) && step === "*") return value;
  const item = isList(value) && String(Number(step)) === step ? value[Number(step)] : undefined;
  const child = isObject(value) ? own(value, step) : item;
  return child === undefined ? [] : [child];
}

/** A copy in which `change` replaces every value that a path reaches. Where it gives `undefined`, the value goes. */
export function changeAt(value: Json, path: Path, change: (found: Json) => Json | undefined): Json {
  const [step, ...rest] = path;
  if (step === undefined) return change(value) ?? null;
  const visit = (child: Json): Json | undefined => (rest.length === 0 ? change(child) : changeAt(child, rest, change));
  if (isList(value)) return value.map((item, index) => (selects(step, index) ? (visit(item) ?? null) : item));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => {
      const changed = key === step ? visit(child) : child;
      return changed === undefined ? [] : [[key, changed]];
    }),
  );
}

/** Whether one path may reach what the other does, or a part of it. */
export function overlaps(a: Path, b: Path): boolean {
  return a.every((step, at) => at >= b.length || step === b[at] || step === "*" || b[at] === "*");
}

function selects(step: string, index: number): boolean {
  return step === "*" || step === String(index);
}
