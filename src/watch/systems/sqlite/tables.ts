import type { Database } from "better-sqlite3";
import { sha256 } from "../../../base/digest.ts";
import type { Json, JsonObject } from "../../../base/json.ts";
import { quoted, type SqlTable } from "../sql.ts";

/** A value as SQLite gives it, with integers whole. */
export type SqliteValue = null | string | number | bigint | Uint8Array;

export interface SqliteTable extends SqlTable {
  /** The expressions that locate a row: its rowid, or the key of a table that has none. */
  readonly locators: readonly string[];
}

const BLOB_SHOWN = 64;
export const ROWID = "_rowid_";

/** A virtual table is left out: what it stores is in shadow tables, which are not. So are generated columns. */
export function tablesOf(db: Database, schema: string): SqliteTable[] {
  const list = "SELECT name, wr FROM pragma_table_list WHERE schema = ? AND type IN ('table', 'shadow') ORDER BY name";
  const info = db.prepare<[string, string], { name: string; pk: number }>(
    "SELECT name, pk FROM pragma_table_info(?, ?)",
  );
  return db
    .prepare<[string], { name: string; wr: number }>(list)
    .all(schema)
    .filter(({ name }) => !name.startsWith("sqlite_"))
    .map(({ name, wr }) => {
      const columns = info.all(name, schema);
      const identity = columns.filter(({ pk }) => pk > 0).map((column) => column.name);
      return {
        name,
        columns: columns.map((column) => column.name),
        identity,
        locators: wr ? identity.map(quoted) : [ROWID],
      };
    });
}

function jsonOf(cell: SqliteValue): Json {
  if (typeof cell === "bigint") return Number.isSafeInteger(Number(cell)) ? Number(cell) : String(cell);
  if (typeof cell === "number") return Number.isFinite(cell) ? cell : String(cell);
  if (cell === null || typeof cell === "string") return cell;
  const bytes = Buffer.from(cell);
  return bytes.length > BLOB_SHOWN ? `sha256:${sha256(bytes)}` : `\\x${bytes.toString("hex")}`;
}

export function recordOf({ columns }: SqlTable, cells: readonly SqliteValue[]): JsonObject {
  return Object.fromEntries(columns.map((column, at) => [column, jsonOf(cells[at] ?? null)]));
}

/** The inverse of what `recordOf` does, as far as there is one. */
export function cellOf(value: Json): SqliteValue {
  if (typeof value === "boolean") return value ? 1n : 0n;
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === "string") return /^\\x([\da-f]{2})*$/.test(value) ? Buffer.from(value.slice(2), "hex") : value;
  return value && JSON.stringify(value);
}
