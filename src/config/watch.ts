import { resolve } from "node:path";
import * as z from "zod";
import { parseDuration } from "../base/duration.ts";
import { type Path, parsePath } from "../base/path.ts";
import type { ActorColumn } from "../findings/attribution/actor.ts";
import type { FhirContract, SqlContract } from "../findings/intent/contracts.ts";
import { duration, optional, section, text, texts, variable, wholeNumber } from "./fields.ts";
import { POSTGRES_URL } from "./ledger.ts";
import type { Place } from "./place.ts";
import { positiveDuration } from "./values.ts";
import { type ContractInput, compileFhirContracts, compileSqlContracts, contractSchema } from "./watch-contracts.ts";

const DEFAULTS = { hold_ms: 2_000, settle: "2s", recheck: "300s" } as const;
const LONGEST_HOLD_MS = 60_000;

/** How `shadowgate watch` checks an agent's writes. */
export interface WatchInput {
  /** The service that the agent writes to. */
  readonly upstream: string;
  /** The `Host` header that the upstream is sent. */
  readonly host?: string;
  readonly mode: "sql" | "fhir";
  /** A SQLite file, a `postgres://` URL, or the base URL of a FHIR server. It is only read. */
  readonly system: string;
  readonly auth_env?: string;
  readonly actor?: string | ActorColumn;
  readonly shared?: boolean;
  readonly hold_ms?: number;
  readonly settle?: string;
  readonly recheck?: string;
  readonly ignore?: readonly string[];
  readonly redact?: readonly string[];
  readonly contracts?: readonly ContractInput[];
}

interface Common {
  readonly upstream: URL;
  readonly host?: string;
  /** An absolute path, or a URL with no `/` at its end. */
  readonly system: string;
  readonly authEnv?: string;
  readonly shared: boolean;
  readonly holdMs: number;
  readonly settleMs: number;
  readonly recheckMs: number;
  readonly ignore: readonly string[];
  readonly redact: readonly Path[];
}

export interface SqlWatch extends Common {
  readonly store: "sqlite" | "postgres";
  readonly actor?: ActorColumn;
  readonly contracts: readonly SqlContract[];
}

export interface FhirWatch extends Common {
  readonly store: "fhir";
  readonly actor?: string;
  readonly contracts: readonly FhirContract[];
}

export type WatchSpec = SqlWatch | FhirWatch;

const actorColumn = section<ActorColumn>({
  column: text.describe("The column that says who last wrote a row."),
  is: z.union([text, z.number()], { error: "text or a number" }).describe("What it holds for the agent."),
});

export const watchSchema = section<WatchInput>({
  upstream: text.describe("The http or https URL of the service that the agent writes to."),
  host: optional(text, "The Host header to send. Default: the upstream's for https or a domain name, else unchanged."),
  mode: z.enum(["sql", "fhir"]).describe("The kind of system of record."),
  system: text.describe("A SQLite file, a postgres:// URL, or a FHIR server's base URL. It is only read."),
  auth_env: optional(variable, "The variable that holds a read-only bearer token (FHIR) or password (PostgreSQL)."),
  actor: optional(
    z.union([text, actorColumn], { error: "a FHIR reference, or a map with `column` and `is`" }),
    "How the agent's changes are told from others': its name in the audit feed, or a column and its value.",
  ),
  shared: optional(z.boolean(), "true makes a change that cannot be attributed UNCERTAIN instead of REFUTED."),
  hold_ms: optional(wholeNumber(1, LONGEST_HOLD_MS), "The longest that a write is delayed. Default: 2000."),
  settle: optional(duration, "How long after its reply a write has to land, and a retry to arrive. Default: 2s."),
  recheck: optional(duration, "When a CONFIRMED write is read again. 0s turns it off. Default: 300s."),
  ignore: optional(texts, "Tables, or table.column, whose changes never count. * is any part of a name."),
  redact: optional(texts, "Columns or paths that are compared, but kept out of the ledger and the reports."),
  contracts: optional(z.array(contractSchema), "What each write must do to the system of record."),
});

export function compileWatch(input: WatchInput, dir: string, place: Place): WatchSpec {
  const { mode, system, actor, contracts = [], ignore = [] } = input;
  const upstream = urlOf(input.upstream, place.at("upstream"));
  if (mode === "sql" && upstream.pathname !== "/") {
    place.at("upstream").report("`upstream` has a path, and requests are never edited", "put the path in each `write`");
  }
  if (actor !== undefined && (typeof actor === "string") !== (mode === "fhir")) {
    const form = mode === "fhir" ? "ClientApplication/123" : "{ column: updated_by, is: agent }";
    place.at("actor").report(`this is not how \`mode: ${mode}\` names an actor`, `write \`actor: ${form}\``);
  }
  const common = {
    upstream,
    host: hostOf(input.host, upstream, place.at("host")),
    authEnv: input.auth_env,
    shared: input.shared ?? false,
    holdMs: input.hold_ms ?? DEFAULTS.hold_ms,
    settleMs: positiveDuration(input.settle ?? DEFAULTS.settle, place.at("settle")),
    recheckMs: place.at("recheck").attempt(() => parseDuration(input.recheck ?? DEFAULTS.recheck)) ?? 0,
    ignore,
    redact: (input.redact ?? []).map(parsePath),
  };
  if (mode === "fhir") {
    return {
      ...common,
      store: "fhir",
      system: urlOf(system, place.at("system")).href.replace(/\/+$/, ""),
      actor: typeof actor === "string" ? actor : undefined,
      contracts: compileFhirContracts(contracts, ignore, place.at("contracts")),
    };
  }
  if (!POSTGRES_URL.test(system) && /:\/\/|^[~$]/.test(system)) {
    place
      .at("system")
      .report("`system` is neither a file's path nor a `postgres://` URL", "for FHIR, set `mode: fhir`");
  }
  return {
    ...common,
    ...(POSTGRES_URL.test(system) ? { store: "postgres", system } : { store: "sqlite", system: resolve(dir, system) }),
    actor: typeof actor === "string" ? undefined : actor,
    contracts: compileSqlContracts(contracts, ignore, place.at("contracts")),
  };
}

/** No message quotes the URL, which may hold a credential. */
function urlOf(text: string, place: Place): URL {
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url) place.report("this is not an http or https URL", "write it in full, as in `http://127.0.0.1:8080`");
  else if (url.username || url.password || url.search || url.hash) {
    place.report(
      "this URL cannot have a user, a password or a query",
      "the agent sends its own; for reading, see `auth_env`",
    );
  }
  return url ?? new URL("http://invalid");
}

/** A named or TLS upstream would turn away the `Host` that the agent sends, which names the proxy. */
function hostOf(given: string | undefined, upstream: URL, place: Place): string | undefined {
  if (given !== undefined && !/^[\w.:[\]-]+$/.test(given)) place.report(`\`${given}\` is not a host name`);
  const isAddress = /^([\d.]+|\[.*\]|localhost)$/.test(upstream.hostname);
  return given ?? (upstream.protocol === "https:" || !isAddress ? upstream.host : undefined);
}
