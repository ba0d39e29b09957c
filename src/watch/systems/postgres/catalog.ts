import pg from "pg";
import type { Json, JsonObject } from "../../../base/json.ts";
import { exactJson, exactNumber } from "../../../findings/compare/values.ts";
import { quoted, type SqlTable } from "../sql.ts";

/** Every value is read as text, which is also how logical decoding gives it. */
export type TextRow = readonly (string | null)[];

export type TextQuery = (text: string, values?: readonly unknown[]) => Promise<TextRow[]>;

interface ColumnType {
  /** Its name in SQL. */
  readonly sql: string;
  /** The name of the built-in type beneath it, or beneath its items. */
  readonly base: string;
  readonly isArray: boolean;
}

/** A table that holds rows. A partition has its parent's `name`. */
export interface PostgresTable extends SqlTable {
  readonly oid: string;
  /** Its own name, with schema and quotes, as logical decoding prints it too. */
  readonly sql: string;
  /** It changes when the table is truncated or rewritten. */
  readonly file: string;
  /** Logical decoding reports all its changes, with its key. */
  readonly isDecoded: boolean;
  readonly types: readonly ColumnType[];
}

const TABLES = `
SELECT json_build_object(
  'oid', c.oid::text, 'file', c.relfilenode::text, 'sql', format('%I.%I', n.nspname, c.relname),
  'name', CASE rn.nspname WHEN 'public' THEN r.relname::text ELSE rn.nspname || '.' || r.relname END,
  'isDecoded', c.relpersistence = 'p' AND c.relreplident IN ('d', 'f') AND coalesce(i.indimmediate, false),
  'columns', a.columns, 'types', a.types, 'identity', coalesce(a.identity, '[]'))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_class r ON r.oid = coalesce(pg_partition_root(c.oid), c.oid)
JOIN pg_namespace rn ON rn.oid = r.relnamespace
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisprimary
CROSS JOIN LATERAL (
  SELECT json_agg(attname ORDER BY attnum) AS columns,
    json_agg(attname ORDER BY attname) FILTER (WHERE attnum = ANY (i.indkey)) AS identity,
    json_agg(json_build_object('sql', format_type(atttypid, atttypmod), 'base', b.typname, 'isArray', t.typcategory = 'A')
      ORDER BY attnum) AS types
  FROM pg_attribute
  JOIN pg_type t ON t.oid = atttypid
  JOIN pg_type b ON b.oid = CASE WHEN t.typbasetype <> 0 THEN t.typbasetype WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
) a
WHERE c.relkind = 'r' AND c.relpersistence <> 't' AND a.columns IS NOT NULL
  AND n.nspname NOT IN ('pg_catalog', 'information_schema')
ORDER BY c.oid`;

const NUMBERS = ["int2", "int4", "int8", "float4", "float8", "numeric"];
const TEXT_ARRAY = 1009 as number;

export async function tablesOf(query: TextQuery): Promise<PostgresTable[]> {
  return (await query(TABLES)).map(([table]) => JSON.parse(table ?? "") as PostgresTable);
}

export function columnsOf({ columns }: SqlTable): string {
  return columns.map(quoted).join();
}

export function recordOf({ columns, types }: PostgresTable, row: TextRow): JsonObject {
  return Object.fromEntries(columns.map((column, at) => [column, valueOf(row[at] ?? null, types[at])]));
}

function valueOf(text: string | null, type: ColumnType | undefined): Json {
  if (text === null || !type) return text;
  if (!type.isArray) return scalarOf(text, type.base);
  const items = (item: Json): Json =>
    typeof item === "string" ? scalarOf(item, type.base) : Array.isArray(item) ? item.map(items) : item;
  return text.startsWith("{") ? items(pg.types.getTypeParser(TEXT_ARRAY)(text) as Json) : text;
}

function scalarOf(text: string, type: string): Json {
  if (NUMBERS.includes(type)) return exactNumber(text);
  switch (type) {
    case "bool":
      return text.startsWith("t");
    case "json":
    case "jsonb":
      return exactJson(text);
    case "timestamp":
    case "timestamptz":
      return text.replace(/^(\d{4}-\d\d-\d\d) /, "$1T").replace(/\+00$/, "Z");
    case "bpchar":
      return text.trimEnd();
    default:
      return text;
  }
}
