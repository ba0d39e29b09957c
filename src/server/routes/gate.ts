import { z } from "zod";
import { canonical } from "../../base/digest.ts";
import { LIMITS } from "../../base/limits.ts";
import { VERDICTS } from "../../base/verdict.ts";
import { PEOPLE } from "../../base/words.ts";
import { returned, type ToolOutcome } from "../../gate/call/ending.ts";
import { capture, simulationOf } from "../../gate/call/execute.ts";
import { recalledResult } from "../../gate/call/refusal.ts";
import { recordDecision } from "../../gate/record/decisions.ts";
import type { Admission, Attempt } from "../../gate/run/attempt.ts";
import { inSpan } from "../../gate/telemetry.ts";
import { findAction } from "../../ledger/queries/runs.ts";
import { now } from "../../ledger/stores/store.ts";
import { actionView } from "../../operations/views.ts";
import { checkSamePolicy } from "../remote-gate.ts";
import { agentRoute } from "../route.ts";
import { Id } from "../schemas/inputs.ts";
import { Action, AnyObject, Handler, Mode } from "../schemas/records.ts";

/** Stands in for a missing call id. A retry looks just like an equal call, so equal calls in a turn are one call. */
const NO_CALL_ID = "(http)";

const AttemptNumber = z.int().optional().describe("From opening the run. Needed once the run has several turns");
const Amount = z.number().min(0);
const OfCase = {
  case: Id,
  slice_key: Id.optional(),
  release: AnyObject.optional().describe("Adds to the config's `release`, such as the prompt and the model"),
};

const Call = z.strictObject({
  tool: z.string(),
  args: z.unknown().optional(),
  call_id: Id.optional().describe("Tells equal calls apart. With none, equal calls in one turn are the same call"),
  attempt: AttemptNumber,
});

const Answer = z.object({
  verdict: z.enum([...VERDICTS, "replayed"]).describe("Run the tool only on `allowed`"),
  id: z.string().optional().describe("The action's id, and the tool's idempotency key"),
  args: z.unknown().optional().describe("Run the tool with these: a person approved the call in this spelling"),
  result: z.unknown().optional().describe("What to tell the agent, when `simulated` or `replayed`"),
  code: z.string().optional(),
  rule: z.string().optional(),
  reason: z.string().optional().describe("For people. Tell the model only that the call was refused"),
});
type Answer = z.infer<typeof Answer>;

const Ending = z.strictObject({
  state: z.enum(["succeeded", "failed", "unknown"]).describe("`failed` only if it is certain that nothing was done"),
  result: z.unknown().optional(),
  error: z.string().optional(),
});

const open = agentRoute(
  {
    name: "openRun",
    method: "post",
    path: "/runs",
    summary: "Open a run of a case, or continue it",
    roles: ["agent"],
    input: z.strictObject({
      ...OfCase,
      context: AnyObject.optional().describe("Facts for rules to read"),
      input: AnyObject.optional().describe("What the agent was given. Reviewers see it"),
      turn: z.union([Id, z.int()]).optional(),
      observe: z.boolean().optional(),
    }),
    output: z.object({ id: z.string(), attempt: z.int(), release: z.string(), mode: Mode, handled_by: Handler }),
  },
  async ({ gate, input: { case: id, slice_key: sliceKey, release, ...rest } }) => {
    const attempt = await gate.open({ id, sliceKey, ...rest }, release);
    const { id: run, mode, handledBy } = attempt.summary();
    return { id: run, attempt: attempt.number, release: attempt.run.release, mode, handled_by: handledBy };
  },
);

const call = agentRoute(
  {
    name: "requestAction",
    method: "post",
    path: "/runs/{run}/actions",
    summary: "Ask for the verdict on a call. `allowed` is a claim, and is given once",
    roles: ["agent"],
    input: Call,
    output: Answer,
  },
  ({ gate, spec, followUp, id, input }) =>
    gate.step(id, input.attempt, (attempt) => {
      const [agent, { mode }] = [spec.name, attempt.run];
      const attributes = { "gen_ai.agent.name": agent, "gen_ai.tool.name": input.tool, "shadowgate.mode": mode };
      return inSpan("shadowgate.action", attributes, async (span) => {
        const answer = await admit(attempt, input);
        span.setAttributes({ "shadowgate.verdict": answer.verdict, "shadowgate.action": answer.id });
        followUp.verdict = { agent, mode, verdict: answer.verdict };
        followUp.needsUpkeep = answer.code !== undefined && mode === "live";
        return answer;
      });
    }),
);

async function admit(attempt: Attempt, { tool, args, call_id = NO_CALL_ID }: z.infer<typeof Call>): Promise<Answer> {
  checkSamePolicy(attempt.deployment);
  const simulation = attempt.run.mode === "shadow" ? simulationOf(attempt, { tool }) : undefined;
  const { call: captured } = capture({ tool, args, callId: call_id }, simulation);
  const admission = await attempt.admit({ ...captured, mayBeResent: true });
  const answer = answerOf(admission, simulation);
  const { approvedArgs } = admission;
  const isRespelled = approvedArgs !== undefined && canonical(approvedArgs) !== canonical(captured.args);
  return isRespelled ? { ...answer, args: approvedArgs } : answer;
}

function answerOf({ verdict, action, isRecalled }: Admission, simulation: unknown): Answer {
  const { status, action: id, code, rule, reason } = verdict;
  if (status === "simulated") return { verdict: status, id, result: simulation };
  if (status !== "allowed") return { verdict: status, id, code, rule, reason };
  // The first answer may have arrived and been acted on. So a retry gets the result or an error, and never the claim.
  if (action && isRecalled) return { verdict: "replayed", id, result: recalledResult(action, verdict) };
  return { verdict: status, id };
}

const settle = agentRoute(
  {
    name: "settleAction",
    method: "post",
    path: "/actions/{action}/settle",
    summary: "Say how an allowed action ended. Only the first report counts",
    roles: ["agent"],
    input: Ending,
    output: Action,
  },
  ({ gate, ledger, id, input }) =>
    gate.step(id, undefined, async (attempt) => {
      await attempt.settle(id, reportOf(input));
      return actionView({ run: attempt.run, action: findAction(attempt.run, id) }, await ledger.read(now));
    }),
);

function reportOf({ state, result, error }: z.infer<typeof Ending>): ToolOutcome {
  if (state === "unknown") return { kind: "threw", error };
  const report = returned(result);
  return state === "failed" ? { ...report, kind: "refused", error } : report;
}

const finish = agentRoute(
  {
    name: "finishRun",
    method: "post",
    path: "/runs/{run}/finish",
    summary: "End an attempt, and learn who has the case",
    roles: ["agent"],
    input: z.strictObject({
      attempt: AttemptNumber,
      error: z.string().optional().describe("The agent's own failure. A live case is then handed back"),
      cost: Amount.optional(),
      tokens: z.strictObject({ input: Amount, output: Amount }).optional(),
      duration_ms: Amount.optional(),
    }),
    output: z.object({
      id: z.string(),
      status: z.enum(["completed", "handed_back", "awaiting_approval"]),
      cause: z.string().optional().describe("Why people have the case: a hand-back's cause, or `handoff`"),
      mode: Mode,
      handled_by: Handler,
    }),
  },
  async ({ gate, followUp, id, input: { attempt: number, duration_ms: durationMs, ...usage } }) => {
    const { handledBy, ...summary } = await gate.step(id, number, (attempt) =>
      attempt.finish({ ...usage, durationMs }),
    );
    followUp.needsUpkeep = summary.mode === "live" && summary.status !== "completed";
    return { ...summary, handled_by: handledBy };
  },
);

const wouldAct = agentRoute(
  {
    name: "wouldAct",
    method: "post",
    path: "/would-act",
    summary: "Ask whether a release would get a case live. It assigns nothing",
    roles: ["agent"],
    input: z.strictObject(OfCase),
    output: z.object({ would_act: z.boolean() }),
  },
  async ({ gate, input }) => ({
    would_act: await gate.wouldAct({ id: input.case, sliceKey: input.slice_key }, input.release),
  }),
);

/** One too many is enough to refuse. Finding fault with each item of a huge list would take seconds. */
function fewEnough(actions: unknown): unknown {
  return Array.isArray(actions) ? actions.slice(0, LIMITS.actions + 1) : actions;
}

const decide = agentRoute(
  {
    name: "recordDecision",
    method: "put",
    path: "/cases/{case}/decision",
    summary: "Record what people did on a case",
    roles: ["agent", "operator"],
    input: z.strictObject({
      actions: z.preprocess(fewEnough, z.array(z.strictObject({ tool: Id, args: AnyObject.optional() }))),
      source: Id.default(PEOPLE),
    }),
    output: z.object({ change: z.enum(["recorded", "replaced", "unchanged", "skipped_live"]) }),
  },
  async ({ ledger, spec, id, input }) => ({
    change: CHANGES[await recordDecision(ledger, spec, { case: id, ...input })],
  }),
);

const CHANGES = {
  imported: "recorded",
  replaced: "replaced",
  unchanged: "unchanged",
  skippedLive: "skipped_live",
} as const;

export const GATE_ROUTES = [open, call, settle, finish, wouldAct, decide];
