import { setTimeout as sleep } from "node:timers/promises";
import { canonical } from "../../base/digest.ts";
import { type Json, type JsonObject, toJson } from "../../base/json.ts";
import type { Action } from "../../base/records.ts";
import type { Verdict } from "../../base/verdict.ts";
import { authorityAccess } from "../../ledger/access.ts";
import { findAction, findRun } from "../../ledger/queries/runs.ts";
import { effectOf, switchedOff, unlock } from "../../rollout/authority.ts";
import type { Call } from "../call/call.ts";
import { HANDED_BACK } from "../call/decide.ts";
import type { ToolOutcome } from "../call/ending.ts";
import { recalledResult } from "../call/refusal.ts";
import { loadReleaseState } from "../deployment.ts";
import type { Attempt, RunSummary } from "../run/attempt.ts";
import type { MessageBatch } from "../run/messages.ts";
import { DEFAULT_SIMULATION } from "../tool.ts";
import { outcomeOf } from "./endings.ts";
import type {
  AdmitReply,
  AskReply,
  CallRequest,
  CallsReply,
  CallsRequest,
  FinishRequest,
  OpenReply,
  OverruleReply,
  RecheckReply,
  SettleRequest,
  SummaryReply,
} from "./messages.ts";
import type { AgentChannel, RunChannel } from "./transport.ts";

const SETTLE_RETRIES_MS = [100, 500, 2_000];

type NoticingAgent = AgentChannel & { readonly onNotice: () => void };

/** Answers a run's messages from the ledger. A server answers with this too, so each has one meaning. */
export class LocalRun implements RunChannel {
  readonly agent: NoticingAgent;
  readonly attempt: Attempt;
  readonly opened: OpenReply;

  constructor(agent: NoticingAgent, attempt: Attempt) {
    this.agent = agent;
    this.attempt = attempt;
    const { number, run } = attempt;
    const { id, mode, handledBy, cause } = attempt.summary();
    const turn = run.attempts.get(number)?.turn ?? "";
    this.opened = { id, attempt: number, turn, release: run.release, mode, handled_by: handledBy, cause };
  }

  async ask(request: CallRequest): Promise<AskReply> {
    const { verdict } = await this.attempt.admit({ ...this.callOf(request), isQuestion: true }, batchOf(request));
    return verdict.status === "pending" ? { must_wait: true, id: verdict.action } : { must_wait: false };
  }

  async admit(request: CallRequest): Promise<AdmitReply> {
    const call = this.callOf(request);
    const { verdict, action, isRecalled, approvedArgs } = await this.attempt.admit(call, batchOf(request));
    const { status, action: id, code, rule, reason, audits } = verdict;
    if (!action || status === "blocked" || status === "pending")
      return { verdict: status, id, code, rule, reason, audits: audits.length > 0 ? audits : undefined };
    if (status === "simulated") return this.#simulated(request, action, verdict, isRecalled);
    // The first answer may have arrived and been acted on. So a write that comes again never gets the claim.
    if (isRecalled && action.effect !== "read")
      return { verdict: "replayed", id, result: recalledResult(action, verdict) };
    const isRespelled = approvedArgs !== undefined && canonical(approvedArgs) !== canonical(call.args);
    const writes = request.overlay && this.opened.mode === "shadow" ? this.#simulatedWrites() : undefined;
    return { verdict: status, id, args: isRespelled ? approvedArgs : undefined, writes };
  }

  async settle(action: string, request: SettleRequest): Promise<void> {
    const outcome = outcomeOf(request);
    if (findAction(this.attempt.run, action).effect === "read") return this.attempt.settleLater(action, outcome);
    for (const pause of this.opened.mode === "live" ? SETTLE_RETRIES_MS : []) {
      try {
        return await this.attempt.settle(action, outcome);
      } catch {
        // Settling twice is harmless, so it is safe to try again.
        await sleep(pause);
      }
    }
    return this.attempt.settle(action, outcome);
  }

  async overrule(request: CallRequest): Promise<OverruleReply> {
    const { verdict } = await this.attempt.admit({ ...this.callOf(request), review: "overruled" }, batchOf(request));
    return { id: verdict.action };
  }

  recheck(id: string): Promise<RecheckReply> {
    const { deployment } = this.attempt;
    const { ledger, spec } = deployment;
    return ledger.transact(authorityAccess(spec.name), function* () {
      const releaseState = yield* loadReleaseState(deployment);
      const { state: run } = yield* findRun(ledger, spec.name, id);
      const { tool, approval } = findAction(run, id);
      const lock =
        run.terms && effectOf(releaseState, tool) !== "read" ? unlock(releaseState, run.terms.bucket, tool) : undefined;
      return {
        waiting: !run.handBack && approval?.status === "waiting",
        halt: switchedOff(releaseState) ?? (run.handBack && HANDED_BACK) ?? (lock && "code" in lock ? lock : undefined),
      };
    });
  }

  async calls(wanted: CallsRequest): Promise<CallsReply> {
    const calls = this.attempt.run.actions
      .filter(({ tool, callId }) => tool === (wanted.tool ?? tool) && callId === (wanted.call_id ?? callId))
      .map(({ id, attempt, turn, tool, args, callId, step, verdict, origin }) => {
        return { id, attempt, turn, tool, args, call_id: callId, step, verdict, origin };
      });
    return { calls };
  }

  async summary(): Promise<SummaryReply> {
    return summaryReply(this.attempt.summary(), this.attempt);
  }

  async finish(request: FinishRequest): Promise<SummaryReply> {
    const { error, refused, interrupted: isCutShort, halt, paused: isPaused, cost, tokens } = request;
    const durationMs = request.duration_ms;
    const summary = await this.attempt.finish(
      { cost, tokens, durationMs, error, refused, isCutShort, halt, isPaused },
      batchOf(request),
    );
    if (summary.mode === "live" && this.attempt.run.status !== "completed") this.agent.onNotice();
    return summaryReply(summary, this.attempt);
  }

  protected callOf(request: CallRequest): Call {
    return {
      tool: request.tool,
      args: request.args === undefined ? {} : request.args,
      sent: request.sent,
      malformed: request.malformed,
      facts: request.facts as JsonObject | undefined,
      factsError: request.facts_error,
      callId: request.call_id,
      step: request.step,
      request: request.request,
      review: request.edited ? "edited" : undefined,
      hasOverlay: request.overlay,
      simulation: this.opened.mode === "shadow" ? this.#simulationOf(request) : undefined,
    };
  }

  #simulationOf({ tool, simulation }: CallRequest): ToolOutcome | undefined {
    if (simulation === undefined) return { kind: "returned", result: this.#configuredResult(tool) };
    return simulation === "deferred" ? undefined : outcomeOf(simulation);
  }

  #configuredResult(tool: string): Json {
    const configured = this.agent.tools.get(tool)?.simulate;
    return configured === undefined ? { ...DEFAULT_SIMULATION } : toJson(configured, "simulate");
  }

  #simulated({ tool, simulation }: CallRequest, action: Action, verdict: Verdict, isRecalled: boolean): AdmitReply {
    const { id, state } = action;
    const unsettled = state === "running" || undefined;
    // A simulation that `failed` comes again only as a resent request, whose first answer was lost.
    if (isRecalled && !unsettled && state !== "failed") {
      const result = recalledResult(action, verdict);
      if (simulation !== undefined) return { verdict: "replayed", id, result };
    }
    const own = typeof simulation === "object" ? simulation.result : undefined;
    const result = simulation === undefined ? this.#configuredResult(tool) : own;
    return { verdict: "simulated", id, result, unsettled };
  }

  #simulatedWrites(): AdmitReply["writes"] {
    return this.attempt.run.simulated
      .filter(({ state }) => state !== "failed")
      .map(({ tool, args = {}, result }) => structuredClone({ tool, args, result }));
  }
}

function batchOf({ messages, messages_before: before }: CallRequest | FinishRequest): MessageBatch {
  return { messages, before };
}

function summaryReply({ id, status, cause, mode, handledBy }: RunSummary, { run }: Attempt): SummaryReply {
  return { id, status, run_status: run.status, cause, mode, handled_by: handledBy };
}
