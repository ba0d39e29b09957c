import { groupBy } from "../base/group.ts";
import { isObject, type Json, type JsonObject, own } from "../base/json.ts";
import { parsePath } from "../base/path.ts";
import { movedPaths } from "./compare.ts";
import { type Change, heldAfter, kindOfChange } from "./facts.ts";
import { interactionsOf } from "./fhir/interactions.ts";
import { contentOf, textAt } from "./fhir/resource.ts";
import { leavesOf } from "./leaves.ts";
import { type Request, scopeOf, uncheckedIn } from "./request.ts";
import { same } from "./values.ts";
import type { Wording } from "./wording.ts";

/** An accepted write, and what changed while no other was under way. */
export interface Sample {
  readonly request: Request;
  readonly changes: readonly Change[];
}

export interface Draft {
  readonly ignore: readonly string[];
  readonly contracts: readonly JsonObject[];
}

/** What a request offers a contract: by expression, its value. */
type Sources = ReadonlyMap<string, Json>;

interface Seen {
  readonly sources: Sources;
  readonly change: Change;
}

const NAME = /^[A-Za-z_]\w*$/;
/** Only a plain word is proposed as a constant. Anything else could be personal, or a time. */
const WORD = /^[a-z_]{1,24}$/;

export function draftSql(samples: readonly Sample[], wording: Wording): Draft {
  const ignore = new Set<string>();
  const informative = samples.filter(({ changes }) => changes.length > 0);
  const contracts = [...groupBy(informative, (sample) => routeOf(sample, wording))].flatMap(([write, alike]) => {
    const seen = alike.flatMap((sample) =>
      sample.changes.map((change) => ({ sources: sourcesOf(sample.request, write), change })),
    );
    const rows = [...groupBy(seen, ({ change }) => change.table)].flatMap(
      ([table, ofTable]) => draftRow(table, ofTable, ignore) ?? [],
    );
    const fromBody = (row: Row): number => expressionsOf(row).filter((source) => source.startsWith("body")).length;
    const [main, ...also] = rows.sort((a, b) => fromBody(b) - fromBody(a));
    if (!main) return [];
    const read = rows.flatMap(expressionsOf).map(parsePath);
    const unchecked = [...new Set(alike.flatMap(({ request }) => uncheckedIn(request, read)))];
    return { write, ...main, ...(unchecked.length > 0 && { unchecked }), ...(also.length > 0 && { also }) };
  });
  const named = contracts.flatMap((contract) => [contract, ...(contract.also ?? [])]);
  const checked = named.flatMap(({ table, key, values }) => [
    table,
    ...Object.keys({ ...key, ...values }).map((c) => `${table}.${c}`),
  ]);
  return { ignore: [...ignore].filter((name) => !checked.includes(name)).sort(), contracts };
}

/**
 * A step is a parameter if it has a digit, may hold a secret, or is the key of a row that changed. It is named after the
 * step before, where that may be shown.
 */
function routeOf({ request: { method, steps }, changes }: Sample, wording: Wording): string {
  const hidden = wording.hiddenSteps(steps).map((isHidden, at) => isHidden || /;|%3b/i.test(steps[at] ?? ""));
  const isKey = (step: string): boolean => changes.some(({ id }) => id === JSON.stringify([step]));
  const route = steps.map((step, at) => {
    const isParameter = hidden[at] || (at > 0 && ((/\d/.test(step) && !/^v\d+$/.test(step)) || isKey(step)));
    const name = hidden[at - 1] ? "" : (steps[at - 1] ?? "").replace(/s$/, "");
    return isParameter ? `:${/^[A-Za-z_]+$/.test(name) ? name : `step${at + 1}`}` : step;
  });
  return `${method} /${route.join("/")}`;
}

function sourcesOf(request: Request, write: string): Sources {
  const scope = scopeOf(request, write.split("/").slice(1));
  const leaves = leavesOf(scope).filter(({ path }) => path.length > 1 && path.every((step) => NAME.test(step)));
  return new Map(leaves.map(({ path, value }) => [path.join("."), value]));
}

type Row = { table: string; change: string; key: Record<string, string>; values: Record<string, string> };

function expressionsOf({ key, values }: Row): string[] {
  return [...Object.values(key), ...Object.values(values)];
}

/** A table, or a column that moved, goes under `ignore` if nothing in the request accounts for it. */
function draftRow(table: string, seen: readonly Seen[], ignore: Set<string>): Row | undefined {
  const kinds = new Set(seen.map(({ change }) => kindOfChange(change)));
  const [first] = seen;
  const columns = Object.keys(first?.change.after ?? first?.change.before ?? {});
  const moved = new Set(
    seen.flatMap(({ change: { before, after } }) =>
      before && after ? movedPaths(before, after).map(([name]) => name) : [],
    ),
  );
  const sourced = columns.flatMap((column) => {
    const source = sourceOf(column, seen);
    return source ? [[column, source] as const] : [];
  });
  const stable = sourced.filter(([column]) => !moved.has(column));
  const key = [
    stable.filter(([, source]) => source.startsWith("params.")),
    stable.filter(([column]) => first?.change.identity?.includes(column)),
    stable.slice(0, 1),
  ].find((choice) => choice.length > 0);
  if (!key) {
    ignore.add(table);
    return undefined;
  }
  const values = Object.fromEntries(kinds.has("delete") ? [] : sourced.filter((pair) => !key.includes(pair)));
  for (const column of columns.filter((name) => moved.has(name) && !(name in values))) {
    const constant = constantOf(column, seen);
    if (constant) values[column] = constant;
    else ignore.add(`${table}.${column}`);
  }
  return { table, change: kinds.size > 1 ? "upsert" : [...kinds].join(), key: Object.fromEntries(key), values };
}

function storedIn(change: Change, column: string): Json {
  return own(heldAfter(change).record, column) ?? null;
}

/** The expression that gave a column its value every time. One with the column's own name is preferred. */
function sourceOf(column: string, seen: readonly Seen[]): string | undefined {
  const always = [...(seen[0]?.sources.keys() ?? [])].filter((source) =>
    seen.every(
      ({ sources, change }) => sources.has(source) && same(sources.get(source) ?? null, storedIn(change, column)),
    ),
  );
  const isGenerated = seen.every(
    ({ change }) => !change.before && change.identity?.includes(column) && typeof storedIn(change, column) === "number",
  );
  const isTelling = seen.some(({ change }) => storedIn(change, column) !== null) && !(isGenerated && seen.length < 3);
  return always.find((source) => source.endsWith(`.${column}`)) ?? (isTelling ? always[0] : undefined);
}

function constantOf(column: string, seen: readonly Seen[]): string | undefined {
  const [only, ...others] = new Set(seen.map(({ change }) => storedIn(change, column)));
  if (others.length > 0) return undefined;
  if (typeof only === "string") return WORD.test(only) ? `'${only}'` : undefined;
  return typeof only === "boolean" || only === null ? String(only) : undefined;
}

/** One contract for each type that was sent, over every element that was. Types that only changed are ignored. */
export function draftFhir(samples: readonly Sample[]): Draft {
  const sent = samples
    .flatMap(({ request }) => interactionsOf(request, []).map(({ body }) => body))
    .filter(isObject)
    .filter(
      (body) => /^[A-Z][A-Za-z]+$/.test(textAt(body, "resourceType") ?? "") && body.resourceType !== "Parameters",
    );
  const byType = groupBy(sent, (body) => textAt(body, "resourceType") ?? "");
  const contracts = [...byType].map(([resource, bodies]) => {
    const names = new Set(
      bodies
        .flatMap((body) => Object.keys(contentOf(body, "")))
        .filter((name) => name !== "id" && name !== "resourceType"),
    );
    const identity = names.has("identifier")
      ? ["identifier"]
      : ["subject", "patient", "code"].filter((name) => names.has(name));
    return { resource, identity, fields: [...names].filter((name) => !identity.includes(name)) };
  });
  const addressed = new Set(samples.flatMap(({ request }) => request.steps));
  const changed = new Set(samples.flatMap(({ changes }) => changes.map(({ table }) => table)));
  return { ignore: [...changed].filter((type) => !byType.has(type) && !addressed.has(type)).sort(), contracts };
}
