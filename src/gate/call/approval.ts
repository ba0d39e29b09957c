import { canonical } from "../../base/digest.ts";
import type { Json } from "../../base/json.ts";
import { valuesAt } from "../../base/path.ts";
import { spellingOf } from "../../base/spelling.ts";
import { replacePlaceholders } from "../../identity/redaction.ts";
import type { RecordedAction } from "../../ledger/streams/run-state.ts";
import type { Permission } from "../../policy/evaluate.ts";
import { contextPaths } from "../run/case-data.ts";
import type { CallSubject } from "./call.ts";
import { type Arrival, alikeCalls, equalCalls, isRetryOf } from "./duplicates.ts";
import { keptFacts } from "./facts.ts";

/** The request for approval that speaks for this call: one that was granted, else still waiting, else rejected. */
export function requestFor(arrival: Arrival): RecordedAction | undefined {
  const { attempt, identity } = arrival;
  if (arrival.run.approvals.length === 0) return undefined;
  const requests = equalCalls(arrival);
  const withStatus = (status: string): RecordedAction[] =>
    requests.filter(({ approval }) => approval?.status === status);
  // Where repeats are fine, each of several equal calls needs a request of its own.
  const isForThisCall = (request: RecordedAction): boolean =>
    identity.repeat !== undefined || !attempt.seen.has(request.number) || isRetryOf(request, arrival);
  return withStatus("approved")[0] ?? withStatus("waiting").find(isForThisCall) ?? withStatus("rejected")[0];
}

/**
 * The arguments that a person approved, which are the ones that run: the call may have come back in another spelling,
 * or with a fresh value from its schema. The ledger does not have redacted values, so those come from the call.
 */
export function approvedArgs({ args: approved = null }: RecordedAction, args: Json): Json {
  return replacePlaceholders(approved, (path) => valuesAt(args, path)[0] ?? null);
}

/** Whether the facts, what is at stake, and the context that made the call need a person are as when it was asked. */
export function isOnSameTerms(request: RecordedAction, subject: CallSubject, permission: Permission): boolean {
  const { tool, attempt, scope, redactionKey } = subject;
  const { facts = {}, factsDigest } = keptFacts(subject.spec, scope, permission.facts, redactionKey);
  if (spellingOf(request.facts ?? {}) !== spellingOf(facts) || request.factsDigest !== factsDigest) return false;
  const paths = tool
    ? contextPaths(
        tool,
        tool.rules.filter(({ action }) => action === "approve"),
      )
    : [];
  const read = (context: Json | undefined): string => canonical(paths.map((path) => valuesAt(context, path)));
  return request.exposure === permission.exposure && read(request.context) === read(attempt.context);
}

/** Open requests that a new action or request takes the place of. Left open, they would keep the run waiting. */
export function superseded(arrival: Arrival, request: RecordedAction | undefined, uses?: number): number[] | undefined {
  if (arrival.run.approvals.length === 0) return undefined;
  const earlier = alikeCalls(arrival).filter(({ number }) => !arrival.attempt.seen.has(number));
  const numbers = [...new Set([...earlier, ...(request ? [request] : [])])]
    .filter(({ number, approval }) => number !== uses && ["waiting", "approved"].includes(approval?.status ?? ""))
    .map(({ number }) => number);
  return numbers.length > 0 ? numbers : undefined;
}
