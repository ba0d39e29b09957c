import { dereference, type Schema, validate } from "@cfworker/json-schema";
import { ShadowgateError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";

type Node = Schema | boolean;

interface Search {
  readonly lookup: Record<string, Node>;
  /** The references being followed. A smallest value never needs to pass through one twice. */
  readonly trail: readonly Node[];
  readonly budget: { steps: number };
}

const MAX_STEPS = 10_000;
const MAX_LENGTH = 1_000;
const TYPES = ["object", "string", "number", "boolean", "array", "null"];
const TEXTS = ["simulated", "", "0", "A"];
const FORMATS = new Map([
  ["date", "2000-01-01"],
  ["date-time", "2000-01-01T00:00:00Z"],
  ["duration", "P1D"],
  ["email", "simulated@example.com"],
  ["hostname", "example.com"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["time", "00:00:00Z"],
  ["uri", "https://example.com/"],
  ["url", "https://example.com/"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);

/**
 * A small value that is valid for a JSON Schema: what a tool with an output schema and no `simulate` gives in shadow.
 * Every guess is checked by a validator, so it throws `invalid_config` and never gives an invalid value.
 */
export function sampleOf(schema: Json, tool: string): Json {
  let sample: Json | undefined;
  let cause: unknown;
  try {
    // The validator marks the schema that it is given.
    const root = structuredClone(schema) as Node;
    sample = firstValid(root, { lookup: dereference(root), trail: [], budget: { steps: MAX_STEPS } });
  } catch (error) {
    cause = error;
  }
  if (sample !== undefined) return sample;
  throw new ShadowgateError(
    "invalid_config",
    `no simulated result could be made for the output schema of \`${tool}\``,
    {
      help: "give the tool a `simulate` value that fits its output schema",
      cause,
    },
  );
}

/** Whether a value is valid for a JSON Schema. */
export function fits(value: Json, schema: Json): boolean {
  return validate(value, structuredClone(schema) as Node, "2020-12").valid;
}

function firstValid(node: Node, search: Search): Json | undefined {
  for (const guess of guesses(node, search)) {
    if (validate(guess, node, "2020-12", search.lookup).valid) return guess;
  }
  return undefined;
}

/** Likely values, best first. Those of references and combinations come from their parts, merged. */
function* guesses(node: Node, search: Search, given: Schema = {}, remaining: readonly Node[] = []): Generator<Json> {
  search.budget.steps -= 1;
  if (node === false || search.budget.steps < 0) return;
  const own: Schema = node === true ? {} : node;
  const schema = merged(given, own);
  const target = own.$ref === undefined ? undefined : (search.lookup[own.__absolute_ref__ ?? own.$ref] ?? false);
  if (target !== undefined && search.trail.includes(target)) return;
  const inner = target === undefined ? search : { ...search, trail: [...search.trail, target] };
  const parts = [...(target === undefined ? [] : [target]), ...(own.allOf ?? []), ...remaining];
  const branches = own.anyOf ?? own.oneOf;
  const [next, ...later] = parts;
  if (branches) for (const branch of branches) yield* guesses(branch, inner, schema, parts);
  else if (next === undefined) yield* plainGuesses(schema, inner);
  else yield* guesses(next, inner, schema, later);
}

function merged(first: Schema, second: Schema): Schema {
  const required = [...(first.required ?? []), ...(second.required ?? [])];
  return { ...first, ...second, required, properties: { ...first.properties, ...second.properties } };
}

function* plainGuesses(schema: Schema, search: Search): Generator<Json> {
  const stated = [schema.const, schema.default, ...(schema.enum ?? []), ...[schema.examples].flat()] as Json[];
  yield* stated.filter((value) => value !== undefined);
  for (const type of schema.type === undefined ? TYPES : [schema.type].flat()) {
    if (type === "object") yield* objects(schema, search);
    if (type === "array") yield* lists(schema, search);
    if (type === "string") yield* texts(schema);
    if (type === "number" || type === "integer") yield* numbers(schema);
    // The simulation stands for a call that worked, and a flag in a result is most often `ok` or `success`.
    if (type === "boolean") yield true;
    if (type === "null") yield null;
  }
}

function* objects({ properties = {}, required = [], ...schema }: Schema, search: Search): Generator<Json> {
  const names = [...new Set([...required, ...Object.keys(properties)])];
  const needed = names.slice(0, Math.max(new Set(required).size, schema.minProperties ?? 0));
  const entries = needed.map((name) => {
    const node = Object.hasOwn(properties, name) ? properties[name] : schema.additionalProperties;
    return [name, firstValid(node ?? true, search)] as const;
  });
  if (entries.every(([, value]) => value !== undefined)) yield Object.fromEntries(entries) as Json;
}

function* lists({ items = true, prefixItems, minItems = 0 }: Schema, search: Search): Generator<Json> {
  const tuple = [prefixItems ?? (Array.isArray(items) ? items : [])].flat();
  const others = Array.isArray(items) ? true : items;
  const length = Math.min(Math.max(minItems, tuple.length), MAX_LENGTH);
  const values = Array.from({ length }, (_, index) => firstValid(tuple[index] ?? others, search));
  if (values.every((value) => value !== undefined)) yield values;
}

function texts({ format = "", minLength = 0, maxLength }: Schema): string[] {
  const sized = TEXTS.map((text) => text.padEnd(Math.min(minLength, MAX_LENGTH), text).slice(0, maxLength));
  return [FORMATS.get(format) ?? [], sized].flat();
}

function numbers({ minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf: step = 1 }: Schema): number[] {
  const bounds = [minimum, exclusiveMinimum, maximum, exclusiveMaximum].filter((bound) => typeof bound === "number");
  const multiples = bounds.flatMap((bound) => [0, 1, -1].map((offset) => (Math.round(bound / step) + offset) * step));
  const middle = bounds.reduce((sum, bound) => sum + bound / bounds.length, 0);
  return [0, ...multiples.toSorted((a, b) => Math.abs(a) - Math.abs(b)), middle];
}
