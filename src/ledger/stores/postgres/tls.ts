import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { messageOf, ShadowgateError } from "../../../base/errors.ts";

/** Each parameter, and the variable that libpq reads when the URL lacks it. */
const VARIABLES = {
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslnegotiation: "PGSSLNEGOTIATION",
  channel_binding: "PGCHANNELBINDING",
};
/** `uselibpqcompat` asks the driver for the meanings that hold here anyway. */
export const TLS_PARAMETERS = [...Object.keys(VARIABLES), "sslpassword", "ssl", "uselibpqcompat"];

const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
/** How the driver spells modes, in `ssl` or `sslmode`. */
const DRIVER_MODES = new Map([
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["false", "disable"],
  ["0", "disable"],
  ["no-verify", "require"],
]);

export interface Tls {
  /** The ways to connect, in the order in which they are tried. `false` is with no encryption. */
  readonly attempts: readonly (ConnectionOptions | false)[];
  readonly negotiation: "postgres" | "direct";
  readonly channelBinding: "disable" | "prefer" | "require";
}

/** The TLS parameters of a URL, as libpq means them. The driver takes `prefer` and `require` for `verify-full`. */
export function tlsOf(given: ReadonlyMap<string, string>): Tls {
  const setting = (name: keyof typeof VARIABLES): string | undefined =>
    given.get(name) ?? (process.env[VARIABLES[name]] || undefined);
  const usesSystemRoots = setting("sslrootcert") === "system";
  const named = given.get("sslmode") ?? given.get("ssl") ?? setting("sslmode");
  const mode = oneOf("sslmode", DRIVER_MODES.get(named ?? "") ?? named, MODES) ?? defaultMode(usesSystemRoots);
  const negotiation = oneOf("sslnegotiation", setting("sslnegotiation"), ["postgres", "direct"]) ?? "postgres";
  const binding = oneOf("channel_binding", setting("channel_binding"), ["disable", "prefer", "require"]) ?? "prefer";
  const tls = (...attempts: Tls["attempts"]): Tls => ({ attempts, negotiation, channelBinding: binding });

  const isOptional = mode === "disable" || mode === "allow" || mode === "prefer";
  if (usesSystemRoots && mode !== "verify-full") throw invalid("`sslrootcert=system` needs `sslmode=verify-full`");
  if (negotiation === "direct" && isOptional) throw invalid("`sslnegotiation=direct` needs `sslmode=require` or above");
  if (mode === "disable") return tls(false);

  const ca = usesSystemRoots ? undefined : read("sslrootcert", setting("sslrootcert"), "root.crt");
  // Anyone can get a certificate from a public authority, so without the name it would prove nothing.
  if (mode === "verify-ca" && !ca) throw invalid("`sslmode=verify-ca` needs `sslrootcert`");
  const encrypted: ConnectionOptions = {
    ca,
    cert: read("sslcert", setting("sslcert"), "postgresql.crt"),
    key: read("sslkey", setting("sslkey"), "postgresql.key"),
    passphrase: given.get("sslpassword"),
    rejectUnauthorized: mode === "verify-full" || ca !== undefined,
    ...(mode === "verify-full" ? {} : { checkServerIdentity: () => undefined }),
  };
  if (mode === "allow") return tls(false, encrypted);
  return mode === "prefer" ? tls(encrypted, false) : tls(encrypted);
}

function defaultMode(usesSystemRoots: boolean): (typeof MODES)[number] {
  return usesSystemRoots ? "verify-full" : "prefer";
}

/** The file that a parameter names, or else libpq's usual one if that exists. */
function read(parameter: string, path: string | undefined, usualName: string): string | undefined {
  const usual = join(homedir(), ".postgresql", usualName);
  if (path === undefined && !existsSync(usual)) return undefined;
  try {
    return readFileSync(path ?? usual, "utf8");
  } catch (error) {
    throw invalid(`\`${parameter}\` cannot be read: ${messageOf(error)}`);
  }
}

function oneOf<const T extends string>(name: string, value: string | undefined, allowed: readonly T[]): T | undefined {
  const found = allowed.find((each) => each === value);
  if (value !== undefined && !found) throw invalid(`\`${name}\` must be one of ${allowed.join(", ")}`);
  return found;
}

function invalid(problem: string): ShadowgateError {
  return new ShadowgateError("invalid_input", `the ledger's ${problem}`);
}
