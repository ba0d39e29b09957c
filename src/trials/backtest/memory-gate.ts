import type { CallHistory } from "../../base/history.ts";
import type { Json } from "../../base/json.ts";
import type { Action, Run } from "../../base/records.ts";
import type { AgentSpec, ToolSpec } from "../../base/spec.ts";
import type { Call, CallDecision, CallState } from "../../gate/call/call.ts";
import { decide } from "../../gate/call/decide.ts";
import { identify, targetKeys } from "../../identity/call.ts";
import type { Called, RunEvent } from "../../ledger/streams/run-events.ts";
import { applyRun } from "../../ledger/streams/run-fold.ts";
import { emptyRun, type RunState } from "../../ledger/streams/run-state.ts";
import { type Control, emptyControl } from "../../rollout/control.ts";
import { NO_COUNTERS } from "../../rollout/tripwires/check.ts";
import { MemoryMeters } from "./meters.ts";
import { callOf, endingNow } from "./recorded-call.ts";

const RELEASE = "backtest";

/** What the live runs of one agent share. It stands for the ledger, with every tool signed for at 100%. */
export class MemoryGate {
  readonly spec: AgentSpec;
  readonly control: Control;
  readonly meters = new MemoryMeters();
  /** The action that holds each target key. */
  readonly holders = new Map<string, string>();
  readonly claims: NonNullable<CallState["claims"]> = {
    last: { ordinal: 0, at: 0 },
    tally: NO_COUNTERS,
    recent: new Map(),
    before: new Map(),
    refuted: 0,
    holderOf: (keys = []) => keys.map((key) => this.holders.get(key)).find((action) => action !== undefined),
  };

  constructor(spec: AgentSpec) {
    const tools = [...spec.tools.keys()];
    // Tripwires are tried apart, since the first trip would end the backtest.
    this.spec = { ...spec, mode: "shadow", liveTools: tools, tripwires: [] };
    this.control = emptyControl(spec.name);
    const signOff = { release: RELEASE, percent: 100, tools, unattended: tools, safeguards: spec.digests.safeguards };
    this.control.grants.set(RELEASE, { ...signOff, detectors: {}, owner: "", at: 0, step: 0, stepAt: 0, liveAt: 0 });
  }
}

/** The gate's first answer to a call. */
export interface Answer extends Pick<Called, "verdict" | "code" | "rule" | "exposure"> {
  readonly audits: readonly string[];
  readonly reason?: string;
  readonly facts?: Action["facts"];
  readonly summary?: string;
  /** The id of the recorded action that it repeats. */
  readonly repeats?: string;
}

/** What a call is decided under, where that is not the config as it stands. */
export interface Terms {
  readonly tool: ToolSpec | undefined;
  readonly limits: AgentSpec["limits"];
}

/** One recorded run, made again as a live run that exists only in memory. */
export class MemoryRun {
  readonly #gate: MemoryGate;
  readonly #run: RunState;
  readonly #meters: MemoryMeters;
  #attempt = 0;
  #now = 0;

  constructor(gate: MemoryGate, { id, case: caseId, undated }: Run) {
    this.#gate = gate;
    this.#run = emptyRun(id);
    // With no time, nothing says which other runs fell in a limit's period.
    this.#meters = undated ? new MemoryMeters() : gate.meters;
    const { name: agent, lease } = gate.spec;
    const terms = { step: 0, bucket: 0, lease };
    this.#apply({ type: "opened", agent, release: RELEASE, case: caseId, mode: "live", criteria: "", terms });
  }

  get history(): CallHistory {
    return this.#run.history;
  }

  /** Moves on to an action. Each has an attempt of its own, so that none is taken for a redelivery of another. */
  turnTo({ context }: Action, at: number): void {
    this.#now = at;
    this.#meters.now = at;
    this.#attempt++;
    this.#apply({ type: "started", turn: "", payload: { context } });
  }

  /** What the gate would answer. Nothing changes. */
  ask(action: Action, terms: Terms): Answer {
    const { events, repeats } = this.#decide(action, terms).decision;
    const called = events.find((event) => event.type === "called");
    if (!called) throw new Error(`the gate gave no verdict on action ${action.id}`);
    const { verdict, code, rule, exposure, audits = [], payload } = called;
    const { reason, facts, summary } = payload ?? {};
    return { verdict, code, rule, exposure, audits, reason, facts, summary, repeats };
  }

  /** Makes a call that the gate does not block, approving it if need be, and ends it as it ended then. */
  make(action: Action, terms: Terms): void {
    const { decision, targets } = this.#decide(action, terms);
    for (const event of decision.events) this.#apply(event);
    const made = this.#run.actions.at(-1);
    if (!made || made.verdict === "blocked") return;
    if (made.verdict === "pending") {
      this.#apply({ type: "answered", action: made.number, approved: true, by: RELEASE });
      return this.make(action, terms);
    }
    made.id = action.id;
    const ending = endingNow(this.#gate.spec, action, made.facts);
    this.#apply({ type: "settled", action: made.number, ending, payload: { result: action.result } });
    if (ending.state === "failed") return;
    for (const key of targets) this.#gate.holders.set(key, action.id);
    for (const charge of made.charges ?? []) this.#meters.add(charge);
  }

  #decide(action: Action, { tool, limits }: Terms): { decision: CallDecision; targets: string[] } {
    const { spec, control, claims } = this.#gate;
    const attempt = this.#run.attempts.get(this.#attempt);
    if (!attempt) throw new Error("a call was decided before its turn");
    const call: Call = callOf(action);
    // A digest stands for its value as well as the value would, so no key is needed.
    const keys = identify(tool && { ...tool, redact: [] }, call, undefined);
    const identity = { ...keys, args: action.args as Json, digests: action.digests };
    const state: CallState = {
      spec: { ...spec, tools: new Map(tool && [[tool.name, tool]]), limits },
      control,
      release: RELEASE,
      now: this.#now,
      run: this.#run,
      attempt,
      identity,
      claims,
      meters: this.#meters,
    };
    return { decision: decide(state, call), targets: targetKeys(identity) };
  }

  #apply(event: RunEvent): void {
    applyRun(this.#run, event, this.#attempt, this.#now);
  }
}
