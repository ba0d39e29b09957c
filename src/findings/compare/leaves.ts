import { isList, isObject, type Json } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";

export interface Leaf {
  readonly path: Path;
  readonly value: Json;
}

/** Every scalar in a value, and every empty list or object, with its path. */
export function leavesOf(value: Json, path: Path = []): Leaf[] {
  const children = isList(value) || isObject(value) ? Object.entries(value) : [];
  if (children.length === 0) return path.length === 0 && typeof value === "object" ? [] : [{ path, value }];
  return children.flatMap(([step, child]) => leavesOf(child, [...path, step]));
}

/** Whether one of the patterns is the path, or leads to it. */
export function covers(patterns: readonly Path[], path: Path): boolean {
  return patterns.some(
    (pattern) => pattern.length <= path.length && pattern.every((step, at) => step === "*" || step === path[at]),
  );
}

/** The paths in a body that no pattern covers, with list positions folded into `*`. */
export function uncovered(body: Json, patterns: readonly Path[]): string[] {
  const paths = leavesOf(body).flatMap(({ path }) => (covers(patterns, path) ? [] : [path]));
  const shortest = (path: Path): Path => {
    const named = path.findIndex((_, at) => !patterns.some((other) => covers([other.slice(0, at + 1)], path)));
    return named < 0 ? path : path.slice(0, named + 1);
  };
  return [
    ...new Set(
      paths.map((path) =>
        shortest(path)
          .map((step) => (/^\d+$/.test(step) ? "*" : step))
          .join("."),
      ),
    ),
  ];
}
