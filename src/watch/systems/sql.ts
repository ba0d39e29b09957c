import { type Json, type JsonObject, own } from "../../base/json.ts";
import { closest } from "../../base/suggest.ts";
import { type ActorColumn, authorOf, writerOf } from "../../findings/attribution/actor.ts";
import type { SqlContract } from "../../findings/intent/contracts.ts";
import type { Expectation } from "../../findings/intent/intent.ts";
import { sqlIntent } from "../../findings/intent/sql.ts";
import { isPosition, type RecordRef } from "../../findings/records.ts";
import type { ServiceProtocol, SystemOfRecord } from "./system.ts";

/** A SQL database that can be watched. To add one, implement this, and list it in `DATABASES` in open.ts. */
export interface SqlDatabase extends SystemOfRecord {
  /** The watched tables, as last read. Contracts are checked against them. */
  readonly tables: readonly SqlTable[];
  /** Connects, reads the tables, and warns of any setting that slows the checks. If it fails, the proxy still starts. */
  open(): Promise<void>;
  /** Adds to an expectation what only the database can say, such as how a column prints a value. */
  refine?(expected: Expectation): Promise<Expectation>;
}

/** What the tables of every SQL database have in common. */
export interface SqlTable {
  readonly name: string;
  readonly columns: readonly string[];
  /** The primary key. It may be empty. */
  readonly identity: readonly string[];
}

/** Column and value, to select rows by. */
export type RowFilter = readonly (readonly [string, Json])[];

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Identifies a row by its primary key, or else by its physical position. */
export function identify({ name, identity }: SqlTable, record: JsonObject, position: string): RecordRef {
  const key = identity.map((column) => own(record, column) ?? null);
  const isKeyed = key.length > 0 && !key.includes(null);
  return { table: name, id: isKeyed ? JSON.stringify(key) : `#${position}`, identity };
}

/** What is wrong with naming these columns of a table, if anything. */
export function problemWith(tables: readonly SqlTable[], name: string, columns: readonly string[]): string | undefined {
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

export function keyOf({ key }: Expectation): RowFilter {
  return key.map(({ path, values }) => [path.join(), values[0] ?? null]);
}

/**
 * The filter that finds an expectation's rows. An insert needs none before its recheck, since its change has the whole
 * row.
 */
export function filterFor(tables: readonly SqlTable[], expected: Expectation, id?: string): RowFilter | undefined {
  const named = [...expected.key, ...expected.values].map(({ path }) => path.join());
  const problem = problemWith(tables, expected.table, named);
  if (problem) throw new Error(problem);
  if (id === undefined && expected.change === "insert") return undefined;
  // A deleted row may come back under another primary key.
  if (id === undefined || isPosition(id) || expected.change === "delete") return keyOf(expected);
  const key = JSON.parse(id) as Json[];
  return tables.find(({ name }) => name === expected.table)?.identity.map((column, at) => [column, key[at] ?? null]);
}

/** How requests to a service with a SQL database are read. `refine` adds what only the database can say. */
export function sqlProtocol(
  contracts: readonly SqlContract[],
  actor: ActorColumn | undefined,
  refine = (expected: Expectation): Promise<Expectation> => Promise.resolve(expected),
): ServiceProtocol {
  const freePaths = actor && [[actor.column]];
  return {
    readsReplies: false,
    isRead: () => false,
    async plan(request) {
      const intent = sqlIntent(request, contracts);
      const expected = await Promise.all(intent.expected.map((one) => refine({ ...one, freePaths })));
      return () => ({ ...intent, expected });
    },
  };
}

/** The same system, with `by` set on each change and row from its `actor` column. */
export function withActor(system: SystemOfRecord, actor: ActorColumn): SystemOfRecord {
  return {
    get mergesChanges() {
      return system.mergesChanges;
    },
    takeBaseline: (snapshotId, isBoundary) => system.takeBaseline(snapshotId, isBoundary),
    takeCutoff: (snapshotId, open) => system.takeCutoff(snapshotId, open),
    idle: () => system.idle(),
    close: () => system.close(),
    async changesUpTo(snapshotId) {
      const { changes, gaps } = await system.changesUpTo(snapshotId);
      return { changes: changes.map((change) => ({ ...change, by: authorOf(change, actor) })), gaps };
    },
    async find(expected, id) {
      const lookup = await system.find(expected, id);
      return (
        lookup && { ...lookup, records: lookup.records.map((one) => ({ ...one, by: writerOf(one.record, actor) })) }
      );
    },
  };
}
