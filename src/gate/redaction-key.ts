import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { ShadowgateError } from "../base/errors.ts";
import type { AgentSpec, ToolSpec } from "../base/spec.ts";
import { keyedDigest, noRedactionKey, type RedactionKey } from "../identity/redaction.ts";
import { agentAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { loadControl } from "../ledger/streams/control.ts";

const SHORTEST_KEY = 32;

const KEYS = new WeakMap<Ledger, WeakMap<AgentSpec, RedactionKey | undefined>>();

/**
 * The key that an agent's redacted values are digested with, if it needs one. The ledger remembers which key it was,
 * because a process with another would not recognise a repeat, and would pay twice.
 */
export async function redactionKey(ledger: Ledger, spec: AgentSpec): Promise<RedactionKey | undefined> {
  const keys = keysOf(ledger);
  if (!keys.has(spec)) keys.set(spec, await load(ledger, spec));
  return keys.get(spec);
}

/** Has a trial's ledger use the real one's key, so that their runs can be compared. */
export async function shareRedactionKey(real: Ledger, scratch: Ledger, spec: AgentSpec): Promise<void> {
  keysOf(scratch).set(spec, await redactionKey(real, spec));
}

function keysOf(ledger: Ledger): WeakMap<AgentSpec, RedactionKey | undefined> {
  const keys = KEYS.get(ledger) ?? new WeakMap();
  KEYS.set(ledger, keys);
  return keys;
}

async function load(ledger: Ledger, spec: AgentSpec): Promise<RedactionKey | undefined> {
  const tools = [...spec.tools.values()];
  const redacts = tools.some(({ redact }) => redact.length > 0);
  // A target that was claimed while it was redacted can be recognised only with the key.
  if (!redacts && !tools.some(({ oncePer }) => oncePer === "target")) return undefined;
  const file = isAbsolute(ledger.location) ? `${ledger.location}.key` : undefined;

  // On SQLite this lock is the whole file's, so no two processes both make a key.
  return ledger.transact(agentAccess(spec.name), function* () {
    const control = yield* loadControl(ledger, spec.name);
    const known = control.state.redactionKeyId;
    if (!redacts && known === undefined) return undefined;
    const key = givenKey() ?? (file && keyInFile(file, known === undefined));
    if (known === undefined) {
      if (key) yield* control.append([{ type: "seen", notRead: [], redactionKeyId: idOf(key) }]);
      else if (tools.some(redactsArguments)) throw noRedactionKey();
      return key;
    }
    if (key && idOf(key) === known) return key;
    const problem = key ? "another key than this one" : "a key that this process does not have";
    throw new ShadowgateError(
      "invalid_config",
      `the redacted values of \`${spec.name}\` were digested with ${problem}`,
      {
        help: `set SHADOWGATE_REDACT_KEY to that key${file ? `, or restore ${file}` : ""}`,
      },
    );
  });
}

function givenKey(): RedactionKey | undefined {
  const key = process.env.SHADOWGATE_REDACT_KEY?.trim();
  if (!key) return undefined;
  if (key.length >= SHORTEST_KEY) return key;
  throw new ShadowgateError("invalid_config", `SHADOWGATE_REDACT_KEY is shorter than ${SHORTEST_KEY} characters`, {
    help: "make one with `openssl rand -hex 32`",
  });
}

function keyInFile(file: string, mayMake: boolean): RedactionKey | undefined {
  if (mayMake && !existsSync(file)) {
    writeFileSync(file, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flag: "wx", flush: true });
  }
  return existsSync(file) ? readFileSync(file, "utf8").trim() : undefined;
}

function idOf(key: RedactionKey): string {
  return keyedDigest(key, "the key's id").slice(0, 16);
}

/** A path that was written `result.card` is compiled into both that and `card`. */
function redactsArguments({ redact }: ToolSpec): boolean {
  const paths = redact.map((path) => path.join("."));
  return paths.some((path) => !path.startsWith("result.") && !paths.includes(`result.${path}`));
}
