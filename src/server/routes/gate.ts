import { ENDPOINTS } from "../../gate/protocol/endpoints.ts";
import type { LocalRun } from "../../gate/protocol/local-run.ts";
import type { AdmitReply, CallRequest } from "../../gate/protocol/messages.ts";
import { inSpan } from "../../gate/telemetry.ts";
import { findAction } from "../../ledger/queries/runs.ts";
import { now } from "../../ledger/stores/store.ts";
import { ActionView } from "../../operations/schemas.ts";
import { actionView } from "../../operations/views.ts";
import { agentRoute, type FollowUp } from "../route.ts";

// The server's side of the protocol. Each route finds its channel, and hands it the message.

const roles = ["agent"] as const;

export const GATE_ROUTES = [
  agentRoute({ ...ENDPOINTS.connect, roles }, async ({ gate }) => {
    await gate.introduce();
    return gate.configured.profile;
  }),

  agentRoute({ ...ENDPOINTS.open, roles }, async ({ gate, input }) => {
    const agent = await gate.release(input);
    await gate.introduce();
    return (await agent.open(input)).opened;
  }),

  agentRoute({ ...ENDPOINTS.ask, roles }, async ({ gate, followUp, id, input }) => {
    const reply = await gate.step(id, input.attempt, (run) => run.ask(input));
    followUp.needsUpkeep = reply.must_wait;
    return reply;
  }),

  agentRoute({ ...ENDPOINTS.admit, roles }, ({ gate, followUp, id, input }) =>
    gate.step(id, input.attempt, (run) => admitObserved(run, input, followUp)),
  ),

  agentRoute({ ...ENDPOINTS.settle, roles, output: ActionView }, ({ gate, ledger, id, input }) =>
    gate.step(id, undefined, async (channel) => {
      await channel.settle(id, input);
      const { run } = channel.attempt;
      return actionView({ run, action: findAction(run, id) }, await ledger.read(now));
    }),
  ),

  agentRoute({ ...ENDPOINTS.overrule, roles }, ({ gate, id, input }) =>
    gate.step(id, input.attempt, (run) => run.overrule(input)),
  ),

  agentRoute({ ...ENDPOINTS.recheck, roles }, ({ gate, id }) => gate.step(id, undefined, (run) => run.recheck(id))),

  agentRoute({ ...ENDPOINTS.calls, roles }, ({ gate, id, input }) =>
    gate.step(id, input.attempt, (run) => run.calls(input)),
  ),

  agentRoute({ ...ENDPOINTS.summary, roles }, ({ gate, id, input }) =>
    gate.step(id, input.attempt, (run) => run.summary()),
  ),

  agentRoute({ ...ENDPOINTS.finish, roles }, async ({ gate, followUp, id, input }) => {
    const summary = await gate.step(id, input.attempt, (run) => run.finish(input));
    followUp.needsUpkeep = summary.mode === "live" && summary.run_status !== "completed";
    return summary;
  }),

  agentRoute({ ...ENDPOINTS.signal, roles }, ({ gate }) => gate.configured.signal()),

  agentRoute({ ...ENDPOINTS.wouldAct, roles }, async ({ gate, input }) => (await gate.release(input)).wouldAct(input)),

  agentRoute({ ...ENDPOINTS.describeCase, roles }, ({ gate, id }) => gate.configured.describeCase(id)),

  agentRoute({ ...ENDPOINTS.recordDecision, roles: ["agent", "operator"] }, ({ gate, id, input }) =>
    gate.configured.recordDecision(id, input),
  ),
];

/** Admits a call in a span, and has its verdict counted. */
function admitObserved(run: LocalRun, request: CallRequest, followUp: FollowUp): Promise<AdmitReply> {
  const [{ agent }, { mode }] = [run.agent.profile, run.opened];
  const attributes = { "gen_ai.agent.name": agent, "gen_ai.tool.name": request.tool, "shadowgate.mode": mode };
  return inSpan("shadowgate.action", attributes, async (span) => {
    const reply = await run.admit(request);
    span.setAttributes({ "shadowgate.verdict": reply.verdict, "shadowgate.action": reply.id });
    followUp.verdict = { agent, mode, verdict: reply.verdict };
    followUp.needsUpkeep = reply.code !== undefined && mode === "live";
    return reply;
  });
}
