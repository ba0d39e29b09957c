import type pg from "pg";
import { ShadowgateError } from "../../../base/errors.ts";
import { DEFAULT_PATIENCE } from "../store.ts";
import { TLS_PARAMETERS, type Tls, tlsOf } from "./tls.ts";

export const DEFAULT_SCHEMA = "shadowgate";
const DEFAULT_CONNECTIONS = 10;

/** The driver reads these from the URL itself. */
const DRIVER_PARAMETERS = [
  "host",
  "port",
  "user",
  "password",
  "application_name",
  "options",
  "statement_timeout",
  "query_timeout",
];
/** Hosts and other clients put these in a URL. They tune what is set here anyway, and cannot change which ledger it is. */
const TUNING =
  /^(keepalives(_\w+)?|tcp_user_timeout|(lock|pool|socket|idle_in_transaction_session)_timeout|statement_cache_size|client_encoding|target_session_attrs|fallback_application_name)$/;
const OWN_PARAMETERS = ["dbname", "schema", "connection_limit", "connect_timeout", "pgbouncer", ...TLS_PARAMETERS];

/** What a `postgres://` URL asks for. */
export interface Target {
  /** The URL without its credentials. */
  readonly location: string;
  readonly schema: string;
  readonly connectionLimit: number;
  readonly connectTimeout: number;
  /** The URL says that there is a pooler. One is also found without that. */
  readonly isPooled: boolean;
  readonly driver: pg.ClientConfig;
  readonly tls: Tls;
}

/** A parameter that was ignored could name another ledger or ask for encryption, so an unknown one is refused. */
export function parseTarget(text: string): Target {
  const url = new URL(text);
  const given = new Map(url.searchParams);
  for (const name of given.keys()) {
    if (OWN_PARAMETERS.includes(name) || TUNING.test(name)) url.searchParams.delete(name);
    else if (!DRIVER_PARAMETERS.includes(name)) {
      const known = [...DRIVER_PARAMETERS, ...OWN_PARAMETERS].sort().join(", ");
      throw invalid(`has the unknown parameter \`${name}\``, `remove it. These are known: ${known}`);
    }
  }
  const database = given.get("dbname");
  if (database) url.pathname = `/${database}`;
  const schema = schemaOf(given);
  return {
    location: `postgres://${url.host}${url.pathname}${schema === DEFAULT_SCHEMA ? "" : `?schema=${schema}`}`,
    schema,
    connectionLimit: wholeNumber(given, "connection_limit", 1) ?? DEFAULT_CONNECTIONS,
    // To libpq 0 means no limit, and here the wait for a connection always has one.
    connectTimeout: (wholeNumber(given, "connect_timeout", 0) ?? 0) * 1_000 || DEFAULT_PATIENCE,
    isPooled: given.has("pgbouncer") && given.get("pgbouncer") !== "false",
    driver: { connectionString: url.href, application_name: "shadowgate", keepAlive: true },
    tls: tlsOf(given),
  };
}

function schemaOf(given: ReadonlyMap<string, string>): string {
  const schema = given.get("schema") ?? DEFAULT_SCHEMA;
  if (!/^(?!pg_)[\w-]{1,63}$/.test(schema)) {
    throw invalid("has a `schema` that cannot be used", "give 1 to 63 letters, digits, `_` or `-`, not starting `pg_`");
  }
  // A search path is a list of places to look, and does not say in which of them a ledger is.
  for (const [, path] of given.get("options")?.matchAll(/search[_-]path=(\S*)/gi) ?? []) {
    if (path === schema) continue;
    throw invalid(
      "sets `search_path` in `options`, which does not choose the ledger's schema",
      `remove it, and name a schema with \`?schema=NAME\`. The default is \`${DEFAULT_SCHEMA}\``,
    );
  }
  return schema;
}

function wholeNumber(given: ReadonlyMap<string, string>, name: string, least: number): number | undefined {
  const text = given.get(name);
  if (text === undefined) return undefined;
  if (/^\d{1,4}$/.test(text) && Number(text) >= least) return Number(text);
  throw invalid(`has a \`${name}\` that is not a whole number from ${least} to 9999`);
}

function invalid(problem: string, help?: string): ShadowgateError {
  return new ShadowgateError("invalid_input", `the ledger's URL ${problem}`, { help });
}
