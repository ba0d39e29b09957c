import { statSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import { type JsonObject, kindOf } from "../base/json.ts";
import type { AgentSpec } from "../base/spec.ts";
import { extendRelease, type ReleaseInput } from "../config/release.ts";
import { Agent } from "../gate/agent.ts";
import { deploy, introduce } from "../gate/deployment.ts";
import { LocalAgent } from "../gate/protocol/local.ts";
import type { RunContext } from "../gate/run/active-run.ts";
import type { Ledger } from "../ledger/ledger.ts";

/** Handles one turn of a case. It is called inside `runCase`. */
export type CaseHandler = (input: JsonObject, run: RunContext, turn: HandledTurn) => unknown;

/** Where a turn stands in its conversation. */
export interface HandledTurn {
  readonly name: string;
  /** What to keep the agent's memory under. The case's id will not do, since a trial may run one case many times. */
  readonly thread: string;
}

export interface AgentModule {
  readonly agent: Agent;
  readonly handle: CaseHandler;
}

/** Where an agent module is put to work. */
export interface Site {
  readonly ledger: Ledger;
  readonly spec: AgentSpec;
  /** The config's folder, which `release.files` are relative to. */
  readonly dir: string;
  /** For a trial that repeats a case, or a month of them in minutes: its runs must not use up each other's limits. */
  readonly limitsPerRun?: boolean;
}

interface Exports {
  readonly default?: unknown;
  readonly release?: ReleaseInput;
}

const SHAPE = "write `export default (agent) => { /* gate the tools */ return (input, run) => { /* one case */ }; }`";

/**
 * Loads a JavaScript module whose default export takes the agent, gates its tools, and returns the function that
 * handles one case. Its `release` export means what it means to `gate.agent`, so both give the same fingerprint.
 */
export async function loadAgentModule(path: string, site: Site, survey?: Agent["survey"]): Promise<AgentModule> {
  const { ledger, spec, dir, limitsPerRun } = site;
  const { default: setUp, release = {} } = await importModule(path);
  if (typeof setUp !== "function") throw misshapen(path, `its default export is ${kindOf(setUp)}, not a function`);

  const parts = await inModule(path, "its `release`", () => extendRelease(spec.release, release, dir));
  const deployment = { ...deploy(ledger, spec, parts), limitsPerRun };
  await introduce(deployment, []);
  const agent = new Agent(new LocalAgent(deployment));
  agent.survey = survey;
  const handle = await inModule(path, "its default export", () => (setUp as (agent: Agent) => unknown)(agent));
  if (typeof handle !== "function") {
    throw misshapen(path, `what its default export returns is ${kindOf(handle)}, not a function`);
  }
  return { agent, handle: handle as CaseHandler };
}

function importModule(path: string): Promise<Exports> {
  const file = resolve(path);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new ShadowgateError("not_found", `there is no agent module at ${file}`);
  }
  return inModule(path, "loading it", () => import(pathToFileURL(file).href) as Promise<Exports>);
}

async function inModule<T>(path: string, what: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw new ShadowgateError("invalid_input", `${what} failed: ${messageOf(cause)}`, {
      place: path,
      help: helpFor(path, cause),
      cause,
    });
  }
}

function helpFor(path: string, cause: unknown): string | undefined {
  // Node does not put the line of a module's syntax error on the error that it throws.
  if (cause instanceof SyntaxError) return `\`node --check ${path}\` shows the line of a syntax error`;
  const isUnknownKind = cause instanceof Error && "code" in cause && cause.code === "ERR_UNKNOWN_FILE_EXTENSION";
  return isUnknownKind ? 'compile it to JavaScript, or name a loader, such as NODE_OPTIONS="--import tsx"' : undefined;
}

function misshapen(path: string, problem: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, { place: path, help: SHAPE });
}

/** An agent that is off has every call blocked, so driving it would show nothing. */
export function refuseIfOff({ name, mode }: AgentSpec): void {
  if (mode === "off") throw new ShadowgateError("refused", `\`${name}\` is off`, { help: "set `mode: shadow`" });
}
