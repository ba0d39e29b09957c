import { groupBy } from "../../base/group.ts";
import { type Json, type JsonObject, own } from "../../base/json.ts";
import { parsePath } from "../../base/path.ts";
import { leavesOf } from "../compare/leaves.ts";
import { movedPaths } from "../compare/records.ts";
import { same } from "../compare/values.ts";
import { scopeOf, uncheckedIn, type WriteRequest } from "../intent/request.ts";
import { kindOfChange, type RecordChange, recordAfter } from "../records.ts";
import type { SafeFormatter } from "../wording/formatter.ts";

/** An accepted write, and what changed while no other was under way. */
export interface DraftSample {
  readonly request: WriteRequest;
  readonly changes: readonly RecordChange[];
}

export interface DraftedContracts {
  readonly ignore: readonly string[];
  readonly contracts: readonly JsonObject[];
}

/** The values in a request, by the expression that reads each. */
type Sources = ReadonlyMap<string, Json>;

interface SampledChange {
  readonly sources: Sources;
  readonly change: RecordChange;
}

const NAME = /^[A-Za-z_]\w*$/;
/** Only a plain word is proposed as a constant. Anything else could be personal, or a time. */
const WORD = /^[a-z_]{1,24}$/;

export function draftSql(samples: readonly DraftSample[], formatter: SafeFormatter): DraftedContracts {
  const ignore = new Set<string>();
  const informative = samples.filter(({ changes }) => changes.length > 0);
  const contracts = [...groupBy(informative, (sample) => routeOf(sample, formatter))].flatMap(([write, alike]) => {
    const seen = alike.flatMap((sample) =>
      sample.changes.map((change) => ({ sources: sourcesOf(sample.request, write), change })),
    );
    const rows = [...groupBy(seen, ({ change }) => change.table)].flatMap(
      ([table, ofTable]) => draftRow(table, ofTable, ignore) ?? [],
    );
    const fromBody = (row: DraftRow): number => expressionsOf(row).filter((source) => source.startsWith("body")).length;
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
 * A segment is a parameter if it has a digit, may hold a secret, or is the key of a row that changed. It is named after
 * the segment before, where that may be shown.
 */
function routeOf({ request: { method, segments }, changes }: DraftSample, formatter: SafeFormatter): string {
  const hidden = formatter
    .hiddenSegments(segments)
    .map((isHidden, at) => isHidden || /;|%3b/i.test(segments[at] ?? ""));
  const isKey = (segment: string): boolean => changes.some(({ id }) => id === JSON.stringify([segment]));
  const route = segments.map((segment, at) => {
    const isParameter = hidden[at] || (at > 0 && ((/\d/.test(segment) && !/^v\d+$/.test(segment)) || isKey(segment)));
    const name = hidden[at - 1] ? "" : (segments[at - 1] ?? "").replace(/s$/, "");
    return isParameter ? `:${/^[A-Za-z_]+$/.test(name) ? name : `step${at + 1}`}` : segment;
  });
  return `${method} /${route.join("/")}`;
}

function sourcesOf(request: WriteRequest, write: string): Sources {
  const scope = scopeOf(request, write.split("/").slice(1));
  const leaves = leavesOf(scope).filter(({ path }) => path.length > 1 && path.every((segment) => NAME.test(segment)));
  return new Map(leaves.map(({ path, value }) => [path.join("."), value]));
}

type DraftRow = { table: string; change: string; key: Record<string, string>; values: Record<string, string> };

function expressionsOf({ key, values }: DraftRow): string[] {
  return [...Object.values(key), ...Object.values(values)];
}

/** Drafts one table's contract. A table or changed column that nothing in the request explains is added to `ignore`. */
function draftRow(table: string, seen: readonly SampledChange[], ignore: Set<string>): DraftRow | undefined {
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

function storedIn(change: RecordChange, column: string): Json {
  return own(recordAfter(change).record, column) ?? null;
}

/** The expression that gave a column its value every time. One with the column's own name is preferred. */
function sourceOf(column: string, seen: readonly SampledChange[]): string | undefined {
  const always = [...(seen[0]?.sources.keys() ?? [])].filter((source) =>
    seen.every(
      ({ sources, change }) => sources.has(source) && same(sources.get(source) ?? null, storedIn(change, column)),
    ),
  );
  const isGenerated = seen.every(
    ({ change }) => !change.before && change.identity?.includes(column) && typeof storedIn(change, column) === "number",
  );
  const isInformative =
    seen.some(({ change }) => storedIn(change, column) !== null) && !(isGenerated && seen.length < 3);
  return always.find((source) => source.endsWith(`.${column}`)) ?? (isInformative ? always[0] : undefined);
}

function constantOf(column: string, seen: readonly SampledChange[]): string | undefined {
  const [only, ...others] = new Set(seen.map(({ change }) => storedIn(change, column)));
  if (others.length > 0) return undefined;
  if (typeof only === "string") return WORD.test(only) ? `'${only}'` : undefined;
  return typeof only === "boolean" || only === null ? String(only) : undefined;
}
