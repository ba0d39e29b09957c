import { ShadowgateError } from "../base/errors.ts";
import type { AgentSpec, ReleaseParts } from "../base/spec.ts";
import { extendRelease, type ReleaseInput } from "../config/release.ts";
import { type Deployment, deploy, introduce } from "../gate/deployment.ts";
import { Attempt } from "../gate/run/attempt.ts";
import { type CaseInput, openRun, wouldAct } from "../gate/run/open.ts";
import { authorityAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { parseId } from "../ledger/log/ids.ts";
import { refresh } from "../ledger/log/stream.ts";
import { findRun, handlerOf, runsOfCase } from "../ledger/queries/runs.ts";
import type { RunStream } from "../ledger/streams/run.ts";
import type { RunState } from "../ledger/streams/run-state.ts";
import { changesBetween } from "../rollout/releases.ts";

const RUNS_KEPT = 500;

/** One agent's gate, for callers that hold only ids. Each request finds its attempt again from the ledger. */
export class RemoteGate {
  readonly #base: Deployment;
  /** Unfinished runs that no request is using, kept so that a step reads only the events that are new. */
  readonly #idle = new Map<string, RunStream>();
  #isIntroduced = false;

  constructor(ledger: Ledger, spec: AgentSpec) {
    this.#base = deploy(ledger, spec);
  }

  async open(input: CaseInput, release: object | undefined): Promise<Attempt> {
    const deployment = this.#extended(release);
    // Not at start-up: a server on the wrong ledger must refuse a kill, and not report one that stopped nothing.
    if (!this.#isIntroduced) await introduce(deployment, []);
    this.#isIntroduced = true;
    return new Attempt(deployment, await openRun(deployment, input));
  }

  wouldAct(input: Pick<CaseInput, "id" | "sliceKey">, release: object | undefined): Promise<boolean> {
    return wouldAct(this.#extended(release), input);
  }

  /** Takes a step of the run that a run's or an action's id names. */
  async step<T>(id: string, wanted: number | undefined, take: (attempt: Attempt) => Promise<T>): Promise<T> {
    const { ledger, spec } = this.#base;
    const kept = this.#takeIdle(id);
    const { run, handler } = await ledger.read(function* () {
      if (kept) yield* refresh(kept);
      const found = kept ?? (yield* findRun(ledger, spec.name, id));
      return { run: found, handler: handlerOf(yield* runsOfCase(spec.name, found.state.case)) ?? "people" };
    });
    const deployment = this.#deploy(await this.#partsOf(run.state.release));
    const taken = await take(new Attempt(deployment, { run, handler, attempt: attemptOf(run.state, id, wanted) }));
    if (run.state.status === "running") this.#keep(run);
    return taken;
  }

  #takeIdle(id: string): RunStream | undefined {
    const key = parseId(id)?.run ?? "";
    const run = this.#idle.get(key);
    this.#idle.delete(key);
    return run;
  }

  #keep(run: RunStream): void {
    const [oldest = ""] = this.#idle.set(run.state.id, run).keys();
    if (this.#idle.size > RUNS_KEPT) this.#idle.delete(oldest);
  }

  async #partsOf(release: string): Promise<ReleaseParts> {
    const { ledger, spec, control } = this.#base;
    if (!control.state.releases.has(release)) await ledger.transact(authorityAccess(spec.name), () => refresh(control));
    const parts = control.state.releases.get(release)?.parts;
    if (!parts) throw new ShadowgateError("ledger_corrupt", `the ledger has a run of the unknown release ${release}`);
    return parts;
  }

  #extended(fields: object = {}): Deployment {
    // `files` would have the server read its own disk for a caller, and `tools` is the config's to say.
    const reserved = Object.keys(fields).find((name) => /^(files|tools)(\/|$)/.test(name));
    if (reserved !== undefined) {
      throw new ShadowgateError("invalid_input", `\`release.${reserved}\` can be set only in the config`, {
        help: "send the contents under another name, such as `prompt` or `tool_definitions`",
      });
    }
    return this.#deploy(extendRelease(this.#base.spec.release, fields as ReleaseInput, ""));
  }

  #deploy(parts: ReleaseParts): Deployment {
    const { ledger, spec, control } = this.#base;
    return { ...deploy(ledger, spec, parts), control };
  }
}

/** An action belongs to the attempt that made it. Otherwise the caller names one, or means the newest. */
function attemptOf({ id: run, attempts, turns }: RunState, id: string, wanted: number | undefined): number {
  const action = parseId(id)?.number ?? 0;
  // A late retry would otherwise land in the next turn, as a new call.
  if (wanted === undefined && action === 0 && turns.size > 1)
    throw new ShadowgateError("invalid_input", `run ${run} has several turns, so \`attempt\` must be given`);
  const numbers = [...attempts.keys()];
  const number = wanted ?? numbers.find((each) => attempts.get(each)?.seen.has(action)) ?? numbers.at(-1);
  if (number !== undefined && attempts.has(number)) return number;
  throw new ShadowgateError("not_found", `run ${run} has no attempt ${number}`);
}

/** A run outlives a restart. It must not go on under a policy that its release was never signed with. */
export function checkSamePolicy({ spec, release }: Deployment): void {
  const changed = changesBetween(release.parts, spec.release).find(({ part }) => part.startsWith("tools/"));
  if (!changed) return;
  throw new ShadowgateError("refused", `this run was opened under another config: \`${changed.part}\` differs`, {
    help: "finish it with an error; the agent as now configured is a new release",
  });
}
