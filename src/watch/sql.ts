import { type Json, type JsonObject, own } from "../base/json.ts";
import { closest } from "../base/suggest.ts";
import { type ActorColumn, authorOf, writerOf } from "../findings/authors.ts";
import type { SqlContract } from "../findings/contracts.ts";
import { type Expected, type Identified, isPosition } from "../findings/facts.ts";
import { sqlIntent } from "../findings/sql-intent.ts";
import type { Protocol, System } from "./system.ts";

/** What SQLite and PostgreSQL tables have in common. */
export interface Table {
  readonly name: string;
  readonly columns: readonly string[];
  /** The primary key. It may be empty. */
  readonly identity: readonly string[];
}

/** Column and value, to select rows by. */
export type Filter = readonly (readonly [string, Json])[];

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A row is known by its primary key, or else by where it lies. */
export function identify({ name, identity }: Table, record: JsonObject, position: string): Identified {
  const key = identity.map((column) => own(record, column) ?? null);
  const isKeyed = key.length > 0 && !key.includes(null);
  return { table: name, id: isKeyed ? JSON.stringify(key) : `#${position}`, identity };
}

/** What is wrong with naming these columns of a table, if anything. */
export function problemWith(tables: readonly Table[], name: string, columns: readonly string[]): string | undefined {
  const table = tables.find((one) => one.name === name);
  if (!table)
    return `there is no table \`${name}\`${guess(
      name,
      tables.map((one) => one.name),
    )}`;
  const missing = columns.find((column) => !table.columns.includes(column));
  return missing && `\`${name}\` has no stored column \`${missing}\`${guess(missing, table.columns)}`;
}

function guess(name: string, names: readonly string[]): string {
  const likely = closest(name, names);
  return likely === undefined ? "" : `; did you mean \`${likely}\`?`;
}

export function keyOf({ key }: Expected): Filter {
  return key.map(({ path, values }) => [path.join(), values[0] ?? null]);
}

/** How to find an expectation's rows. A new row needs no finding: its change says all. */
export function filterFor(tables: readonly Table[], expected: Expected, id?: string): Filter | undefined {
  const named = [...expected.key, ...expected.values].map(({ path }) => path.join());
  const problem = problemWith(tables, expected.table, named);
  if (problem) throw new Error(problem);
  if (id === undefined && expected.change === "insert") return undefined;
  // A deleted row may come back under another primary key.
  if (id === undefined || isPosition(id) || expected.change === "delete") return keyOf(expected);
  const key = JSON.parse(id) as Json[];
  return tables.find(({ name }) => name === expected.table)?.identity.map((column, at) => [column, key[at] ?? null]);
}

/** `refine` adds to an expectation what only the database can say. */
export function sqlProtocol(
  contracts: readonly SqlContract[],
  actor: ActorColumn | undefined,
  refine = (expected: Expected): Promise<Expected> => Promise.resolve(expected),
): Protocol {
  const free = actor && [[actor.column]];
  return {
    readsReplies: false,
    isRead: () => false,
    async plan(request) {
      const intent = sqlIntent(request, contracts);
      const expected = await Promise.all(intent.expected.map((one) => refine({ ...one, free })));
      return () => ({ ...intent, expected });
    },
  };
}

/** The same system, with each change and row put down to whoever its `actor` column names. */
export function withActor(system: System, actor: ActorColumn): System {
  return {
    get isCoarse() {
      return system.isCoarse;
    },
    pin: (mark, isSharp) => system.pin(mark, isSharp),
    cut: (mark, open) => system.cut(mark, open),
    rest: () => system.rest(),
    close: () => system.close(),
    async read(mark) {
      const { changes, gaps } = await system.read(mark);
      return { changes: changes.map((change) => ({ ...change, by: authorOf(change, actor) })), gaps };
    },
    async find(expected, id) {
      const lookup = await system.find(expected, id);
      return lookup && { ...lookup, held: lookup.held.map((one) => ({ ...one, by: writerOf(one.record, actor) })) };
    },
  };
}
