import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { ShadowgateError } from "../../base/errors.ts";
import type { Store } from "./store.ts";

/** Each driver is loaded only when it is used. */
export async function connect(url: string, create: boolean): Promise<{ store: Store; location: string }> {
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(url)?.[1];
  if (scheme === undefined) {
    const location = resolve(url);
    if (!create && !existsSync(location)) throw noLedger(location);
    const { SqliteStore } = await import("./sqlite/store.ts");
    return { store: new SqliteStore(location, create), location };
  }
  if (!/^postgres(ql)?$/.test(scheme) || !URL.canParse(url)) {
    throw new ShadowgateError("invalid_input", `the ledger's ${scheme}:// URL cannot be used`, {
      help: "give the path of a SQLite file, or postgres://user:password@host/database with the password percent-encoded",
    });
  }
  const { PostgresStore } = await import("./postgres/store.ts");
  const store = new PostgresStore(url);
  return { store, location: store.location };
}

export function noLedger(location: string): ShadowgateError {
  return new ShadowgateError("not_found", `there is no ledger at ${location}`, {
    help: "check --ledger, SHADOWGATE_LEDGER and the config's `ledger`; a first run or import makes a new one",
  });
}
