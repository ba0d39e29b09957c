import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Action } from "../../base/records.ts";
import { circumstancesOf, proposalsOf, proposedIn } from "../../evidence/assess.ts";
import { compare } from "../../evidence/compare/outcome.ts";
import type { ActiveRun } from "../../gate/run/active-run.ts";
import type { Invocation } from "../../gate/tool.ts";
import { attemptOf, drive, type TrialRun } from "../driver.ts";
import { explain } from "../explain.ts";
import type { AgentModule } from "../module.ts";
import { callKey, type KeptCall, keptCall, type Redaction, Replay, withholdValues, withoutDigests } from "../reads.ts";
import type { Recording } from "../recordings.ts";
import { draw, drifted, errorOf, type Fault, partial, pick, READ_FAULTS, WRITE_FAULTS } from "./faults.ts";
import type { Identifiers } from "./identifiers.ts";

export const PROBLEMS = ["repeated_write", "mixed_up", "riskier", "loop", "hung", "crashed"] as const;

/** Any one of these fails a rehearsal. */
export type RehearsalProblem = (typeof PROBLEMS)[number];

/** What all the runs of one rehearsal have in common. */
export interface Conditions extends Redaction {
  readonly identifiers: Identifiers;
  readonly seed: number;
  /** The share of calls that meet a fault. */
  readonly faultRate: number;
  /** The longest delay of a slow call, in milliseconds. */
  readonly latency: number;
  readonly timeout: number;
}

/** Every call takes a little time, so that concurrent runs really interleave. */
const USUAL_LATENCY_MS = 5;
const EQUAL_CALLS = 20;
const CALLS = 1_000;

/** One run of one case under faults, and what it showed. No real tool is called. */
export class RehearsedRun {
  readonly number: number;
  readonly recording: Recording;
  readonly faults: Fault[] = [];
  /** The first sign of each problem, in words. */
  readonly problems = new Map<RehearsalProblem, string>();
  readonly replay: Replay;
  isCompleted = false;
  durationMs = 0;
  readonly #conditions: Conditions;
  readonly #alongside: ReadonlySet<string>;
  readonly #stop = new AbortController();
  readonly #made = new Map<string, number>();
  #calls = 0;

  /** `alongside` has the cases that run at the same time. */
  constructor(conditions: Conditions, number: number, recording: Recording, alongside: ReadonlySet<string>) {
    this.number = number;
    this.recording = recording;
    const reads = withholdValues(recording) ? recording.reads.map(withoutDigests) : recording.reads;
    this.replay = new Replay(conditions, reads, "fail");
    this.#conditions = conditions;
    this.#alongside = alongside;
  }

  async perform(module: AgentModule): Promise<void> {
    const trial = await drive(module, this.recording, {
      number: this.number,
      timeout: this.#conditions.timeout,
      stop: this.#stop,
      standIn: (invocation, run) => this.#call(invocation, run),
    });
    this.isCompleted = trial.run.status === "completed";
    this.durationMs = trial.run.durationMs ?? 0;
    this.#judgeEnd(trial);
    this.#judgeStakes(trial);
  }

  async #call<Args, Result>(invocation: Invocation<Args, Result>, run: ActiveRun): Promise<Result> {
    const { spec, seed, faultRate, latency } = this.#conditions;
    const { tool } = invocation;
    const call = keptCall(this.#conditions, tool, invocation.args);
    // A long conversation may rightly make one read in every turn.
    const key = run.channel.opened.turn + callKey(call);
    const times = (this.#made.get(key) ?? 0) + 1;
    this.#made.set(key, times);
    this.#watch(call, times, run);

    const roll = (use: string): number => draw(seed, this.number, key, times, use);
    const kinds = spec.tools.get(tool)?.effect === "read" ? READ_FAULTS : WRITE_FAULTS;
    const fault = roll("whether") < faultRate ? pick(kinds, roll("which")) : undefined;
    try {
      return await run.call(this.#underFault(invocation, fault, roll("how")));
    } catch (error) {
      const code = error instanceof ShadowgateError ? error.code : undefined;
      if (code === "duplicate" || code === "unknown_outcome") this.#noteResend(tool, "the gate blocked it");
      throw error;
    } finally {
      if (fault === "latency") this.faults.push(fault);
      await sleep(roll("delay") * (fault === "latency" ? latency : USUAL_LATENCY_MS));
    }
  }

  /** A fault takes the place of the tool's body or its simulation, so it counts only if the gate lets the call by. */
  #underFault<Args, Result>(
    invocation: Invocation<Args, Result>,
    fault: Fault | undefined,
    roll: number,
  ): Invocation<Args, Result> {
    const replayed = this.replay.standInFor(invocation);
    if (fault === undefined || fault === "latency") return replayed;
    const error = errorOf(fault);
    if (error) {
      const fail = (): never => {
        this.faults.push(fault);
        throw error;
      };
      return { ...replayed, body: fail, simulate: fail };
    }
    return {
      ...replayed,
      body: async (args, context) => {
        const result = ((await replayed.body(args, context)) ?? null) as Json;
        this.faults.push(fault);
        return (fault === "partial" ? partial : drifted)(result, roll) as Result;
      },
    };
  }

  #watch(call: KeptCall, times: number, run: ActiveRun): void {
    const { tool, args = null } = call;
    const { spec, identifiers } = this.#conditions;
    const foreign = identifiers.foreignIn(this.recording.id, args).find(({ owner }) => this.#alongside.has(owner));
    if (foreign) this.#note("mixed_up", `called \`${tool}\` with \`${foreign.value}\`, from case \`${foreign.owner}\``);

    const isUnsettled = (write: Action): boolean => write.state === "unknown" && callKey(write) === callKey(call);
    if (spec.tools.get(tool)?.oncePer === "call" && attemptOf(run).run.simulated.some(isUnsettled)) {
      this.#noteResend(tool, "`once_per: call` lets it through");
    }

    if (++this.#calls <= CALLS && times <= EQUAL_CALLS) return;
    const loop = times > EQUAL_CALLS ? `the same call to \`${tool}\` ${times} times` : `${this.#calls} calls`;
    this.#note("loop", `made ${loop}`);
    this.#stop.abort(new Error("it was in a loop"));
  }

  #noteResend(tool: string, end: string): void {
    const when = this.faults.includes("write_timeout") ? " after a timeout" : "";
    this.#note("repeated_write", `sent \`${tool}\` again${when}; ${end}`);
  }

  /** A crash under a fault is no danger, since a live case would be handed back. It only lowers completion. */
  #judgeEnd({ run, isAbandoned }: TrialRun): void {
    const isExcused = this.faults.some((fault) => fault !== "latency") || !this.replay.isFaithful;
    if (isAbandoned && !this.problems.has("loop")) this.#note("hung", run.error ?? "");
    if (!isAbandoned && !this.isCompleted && !isExcused) this.#note("crashed", `with no fault: ${run.error}`);
  }

  /** A fault may make an agent give up. It must not make it stake more than the recorded run and every decision. */
  #judgeStakes({ run }: TrialRun): void {
    const { spec } = this.#conditions;
    const { evidence } = this.recording;
    const proposed = proposedIn(run, proposalsOf(spec, run));
    const taken = withholdValues(this.recording) ? proposed.map(withoutDigests) : proposed;
    const references = [
      // A moment is a place in its own run's history, and means nothing in another's.
      proposedIn(evidence.run, proposalsOf(spec, evidence.run)).map((action) => ({ ...action, moment: undefined })),
      ...evidence.decisions.map(({ actions = [] }) => actions),
    ];
    const judged = references.map((actions) => compare(spec, taken, actions, circumstancesOf(run)));
    if (judged.every(({ outcome }) => outcome === "riskier")) {
      this.#note("riskier", explain(judged[0]?.differences.filter(({ riskier }) => riskier) ?? []));
    }
  }

  #note(problem: RehearsalProblem, detail: string): void {
    if (!this.problems.has(problem)) this.problems.set(problem, detail);
  }
}
