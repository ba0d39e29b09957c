import { compileExpression, type Expression } from "../base/expression/expression.ts";
import { dependenceOn } from "../base/expression/flow.ts";
import { overlaps, parsePath } from "../base/path.ts";
import type { Comparison, Normalizer, ToolSpec } from "../base/spec.ts";
import { closest } from "../base/suggest.ts";
import type { CompareInput, ToolInput } from "./input.ts";
import type { Place } from "./place.ts";
import { pathAt, pathsAt, type ToolSignature } from "./references.ts";
import { sortedSet } from "./values.ts";

const NAMED_NORMALIZERS = ["case", "space", "number"] as const;

export function compileComparison(input: ToolInput["compare"], tool: ToolSignature, place: Place): Comparison | false {
  if (input === false) return false;
  const {
    ignore = [],
    unordered = [],
    tolerance = {},
    normalize = {},
    prose = [],
  } = input === true ? {} : (input ?? {});
  const normalizers = byPath(normalize).map(([text, steps]) => ({
    path: pathAt(text, tool, place.at("normalize", text)),
    steps: [steps].flat().flatMap((step) => normalizerAt(step, place.at("normalize", text)) ?? []),
  }));
  for (const [index, text] of prose.entries()) {
    if (!ignore.some((ignored) => `${text}.`.startsWith(`${ignored}.`))) continue;
    place
      .at("prose", index)
      .report(`\`${text}\` is ignored, so nobody would be asked to read it`, "take it out of `ignore`");
  }
  return {
    ignore: pathsAt(ignore, tool, place.at("ignore")),
    ...compileUnordered(unordered, tool, place.at("unordered")),
    tolerance: byPath(tolerance).map(([text, within]) => ({
      path: pathAt(text, tool, place.at("tolerance", text), ["number", "integer"]),
      within,
    })),
    ...(normalizers.length > 0 && { normalize: normalizers }),
    ...(prose.length > 0 && { prose: pathsAt(prose, tool, place.at("prose"), ["string", "array", "object"]) }),
  };
}

/** Prose matches however it differs, so it must not be what says where an action goes or how much it moves. */
export function checkProse({ compare, target = [], recipient, exposure, facts }: ToolSpec, place: Place): void {
  for (const path of (compare && compare.prose) || []) {
    const reads = (expression?: Expression): boolean =>
      expression !== undefined && dependenceOn(expression.source, ["args", ...path], facts) !== undefined;
    const uses = {
      target: target.some((other) => overlaps(path, other)),
      recipient: reads(recipient),
      exposure: reads(exposure),
    };
    const [key] = Object.entries(uses).find(([, isUsed]) => isUsed) ?? [];
    if (key) place.report(`\`${key}\` reads \`${path.join(".")}\`, so it cannot be prose`, "take it out of `prose`");
  }
}

function byPath<T>(settings: Readonly<Record<string, T>>): [string, T][] {
  return Object.entries(settings).sort(([a], [b]) => (a < b ? -1 : 1));
}

function normalizerAt(step: string, place: Place): Normalizer | undefined {
  const named = NAMED_NORMALIZERS.find((name) => name === step);
  if (named) return named;
  if (/^\w+$/.test(step) && step !== "value") {
    const meant = closest(step, NAMED_NORMALIZERS);
    const help = meant ? `did you mean \`${meant}\`?` : "use `case`, `space`, `number` or an expression over `value`";
    place.report(`\`${step}\` is not a way to normalize`, help);
    return undefined;
  }
  const expression = place.attempt(() => compileExpression(step, ["value"]));
  if (expression?.reads.length === 0) {
    place.report("this does not read `value`, so all values would agree", "to leave an argument out, use `ignore`");
  }
  return expression;
}

function compileUnordered(
  entries: NonNullable<CompareInput["unordered"]>,
  tool: ToolSignature,
  place: Place,
): Pick<Comparison, "unordered" | "together"> {
  const alone = entries.filter((entry) => typeof entry === "string");
  const taken = new Set(alone);
  const groups: string[][] = [];
  for (const [index, entry] of entries.entries()) {
    if (typeof entry === "string") {
      pathAt(entry, tool, place.at(index), ["array"]);
    } else {
      checkGroup(entry, taken, tool, place.at(index));
      groups.push(sortedSet(entry));
    }
  }
  const together = groups.sort((a, b) => (a.join() < b.join() ? -1 : 1)).map((group) => group.map(parsePath));
  return { unordered: sortedSet(alone).map(parsePath), ...(together.length > 0 && { together }) };
}

function checkGroup(group: readonly string[], taken: Set<string>, tool: ToolSignature, place: Place): void {
  if (group.length < 2)
    place.report("it takes two lists or more to move together", "write a single path without `[ ]`");
  const parents = new Set<string>();
  for (const [index, text] of group.entries()) {
    const here = place.at(index);
    const path = pathAt(text, tool, here, ["array"]);
    if (taken.has(text)) here.report(`\`${text}\` is in \`unordered\` twice`, "a list moves alone, or in one group");
    taken.add(text);
    if (parents.add(path.slice(0, -1).join(".")).size > 1 || path.at(-1) === "*") {
      here.report("lists that move together must be fields of one object", "as in `[swap.old_items, swap.new_items]`");
    }
  }
}
