import { ShadowgateError } from "../../base/errors.ts";
import type { FhirWatch, SqlWatch, WatchSpec } from "../../config/watch.ts";
import { ignoring } from "../../findings/intent/contracts.ts";
import { causeOf } from "../cause.ts";
import { FhirClient } from "./fhir/client.ts";
import { fhirProtocol } from "./fhir/protocol.ts";
import { FhirSystem } from "./fhir/system.ts";
import { PostgresSystem } from "./postgres/system.ts";
import { problemWith, type SqlDatabase, sqlProtocol, withActor } from "./sql.ts";
import { SqliteSystem } from "./sqlite/system.ts";
import type { ServiceProtocol, SystemOfRecord } from "./system.ts";

type Warn = (message: string) => void;

/** A ledger may share the database. Its own writes are not side writes. */
const LEDGER_TABLES = "shadowgate.*";

/** Every SQL database that can be watched, by the `store` that config/watch.ts reads from the `system` setting. */
const DATABASES: Readonly<Record<SqlWatch["store"], (spec: SqlWatch, warn: Warn) => SqlDatabase>> = {
  sqlite: ({ system, ignore }, warn) => new SqliteSystem({ file: system, ignore, warn }),
  postgres: (spec, warn) =>
    new PostgresSystem({
      url: spec.system,
      password: secretOf(spec),
      ignores: ignoring([...spec.ignore, LEDGER_TABLES]),
      warn,
    }),
};

export interface OpenSystem {
  readonly system: SystemOfRecord;
  readonly protocol: ServiceProtocol;
}

/**
 * Opens the system of record, and warns of whatever will keep writes from being confirmed. One that cannot be read
 * does not stop the proxy from starting: the agent's traffic must not depend on it.
 */
export function openSystem(spec: WatchSpec, warn: Warn): Promise<OpenSystem> {
  return spec.store === "fhir" ? openFhir(spec, warn) : openSql(spec, warn);
}

function secretOf({ authEnv }: WatchSpec): string | undefined {
  const secret = authEnv && process.env[authEnv]?.trim();
  if (authEnv === undefined || secret) return secret;
  throw new ShadowgateError("invalid_config", `\`auth_env\` names the variable ${authEnv}, which is not set`, {
    help: "set it to a credential that can only read",
  });
}

function unreadable(error: unknown): string {
  return `the system of record cannot be read, so writes will be UNCERTAIN until it can: ${causeOf(error)}`;
}

async function openFhir(spec: FhirWatch, warn: Warn): Promise<OpenSystem> {
  const client = new FhirClient(spec.system, secretOf(spec));
  const system = new FhirSystem({ client, actor: spec.actor, ignores: ignoring(spec.ignore) });
  await system.probe().then(
    (feed) => feed ?? warn("the server shows no history and no audit events; nothing is CONFIRMED until it shows one"),
    (error: unknown) => warn(unreadable(error)),
  );
  return { system, protocol: fhirProtocol(spec, client) };
}

async function openSql(spec: SqlWatch, warn: Warn): Promise<OpenSystem> {
  const { contracts, actor } = spec;
  const system = DATABASES[spec.store](spec, warn);
  try {
    await system.open();
    for (const { table, key, values } of contracts.flatMap((contract) => [contract, ...contract.also])) {
      const problem = problemWith(system.tables, table, [...key.keys(), ...values.keys()]);
      if (problem) warn(`a contract cannot be checked: ${problem}`);
    }
  } catch (error) {
    warn(unreadable(error));
  }
  const refine = system.refine?.bind(system);
  return { system: actor ? withActor(system, actor) : system, protocol: sqlProtocol(contracts, actor, refine) };
}
