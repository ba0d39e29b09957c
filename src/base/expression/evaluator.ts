import { type CelFunc, type CelInput, celEnv, isCelError, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { messageOf } from "../errors.ts";
import { type CallHistory, NO_HISTORY } from "../history.ts";
import { isObject, type Json, type JsonObject, own } from "../json.ts";
import type { Path } from "../path.ts";
import { ARITHMETIC_FUNCTIONS, useDecimals } from "./arithmetic.ts";
import { HISTORY_FUNCTIONS, handleOf, INDEX_VARIABLE, useIndex } from "./history.ts";
import { HistoryIndex } from "./history-index.ts";
import { appendInPlace, MACRO_FUNCTIONS, narrowMacros } from "./macros.ts";
import { guardNumbers, NUMBER_GUARDS } from "./numbers.ts";
import { countNullsAsPresent, PRESENCE_FUNCTIONS } from "./presence.ts";
import { type Node, pathsRead } from "./syntax.ts";
import { TIME_FUNCTIONS } from "./time.ts";
import { explained, fromCel, recordedToCel, toCel } from "./values.ts";

/** A value or the reason there is none. The library's own errors are truthy values, so they never leave this file. */
export type Evaluation<T = Json> =
  { readonly value: T; readonly error?: undefined } | { readonly value?: undefined; readonly error: string };

/** The keys of an object that an expression reads, each with what it reads below. With none, it reads all. */
type Selection = readonly (readonly [key: string, below: Selection])[];

const ENVIRONMENT = celEnv({
  funcs: [
    ...strings,
    ...NUMBER_GUARDS,
    ...ARITHMETIC_FUNCTIONS,
    ...PRESENCE_FUNCTIONS,
    ...TIME_FUNCTIONS,
    ...HISTORY_FUNCTIONS,
    ...MACRO_FUNCTIONS,
  ],
});

export function overloadsOf(name: string): CelFunc[] {
  return [...(ENVIRONMENT.funcs.find(name) ?? [])];
}

/** Evaluates an expression with the CEL library. It is shown only the paths that `pathsRead` lists. */
export function evaluatorFor(
  root: Node,
  variables: readonly string[],
  { nullIsAbsent = false } = {},
): (scope: JsonObject, history?: CallHistory) => Evaluation {
  const selection = selectionOf(pathsRead(root).filter(([name = ""]) => variables.includes(name)));
  const tree = structuredClone(root);
  const isIndexed = useIndex(tree);
  const filters = narrowMacros(tree);
  appendInPlace(tree);
  guardNumbers(tree);
  useDecimals(tree);
  if (!nullIsAbsent) countNullsAsPresent(tree);
  const run = plan(ENVIRONMENT, tree);
  return (scope, history = NO_HISTORY) => {
    try {
      const bindings: Record<string, CelInput> = {};
      for (const [name, below] of selection) {
        if (name === "history") bindings[name] = HistoryIndex.of(history).list();
        else if (name === "facts") bindings[name] = recordedToCel(scope.facts ?? {});
        else bindings[name] = selected(scope[name] ?? null, below);
      }
      for (const filter of filters) bindings[filter.variable] = HistoryIndex.of(history).calls(filter, scope);
      if (isIndexed) bindings[INDEX_VARIABLE] = handleOf(history);
      const result = run(bindings);
      if (isCelError(result)) return { error: explained(result.message) };
      const value = fromCel(result);
      return value === undefined ? { error: "it gives a value that JSON cannot hold" } : { value };
    } catch (error) {
      // The bare kernel is given its caller's own objects, and one may contain itself.
      return { error: explained(messageOf(error)) };
    }
  };
}

function selectionOf(paths: readonly Path[]): Selection {
  if (paths.some((path) => path.length === 0)) return [];
  const keys = new Set(paths.map(([key = ""]) => key));
  return [...keys].map((key) => [
    key,
    selectionOf(paths.filter(([step]) => step === key).map((path) => path.slice(1))),
  ]);
}

function selected(value: Json, selection: Selection): CelInput {
  if (selection.length === 0 || !isObject(value)) return toCel(value);
  const map = new Map<string, CelInput>();
  for (const [key, below] of selection) {
    const child = own(value, key);
    if (child !== undefined) map.set(key, selected(child, below));
  }
  return map;
}
