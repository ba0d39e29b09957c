import { canonical, digest } from "../../base/digest.ts";
import { placed, ShadowgateError } from "../../base/errors.ts";
import { asId, checkId } from "../../base/id.ts";
import { type Json, type JsonObject, toJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Action, DecidedAction } from "../../base/records.ts";
import { secretsIn } from "../../base/redact.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { extendRelease, releaseId } from "../../config/release.ts";
import { conceal, type RedactionKey } from "../../identity/redaction.ts";
import { agentLock, namedAccess } from "../../ledger/access.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { newId } from "../../ledger/log/ids.ts";
import { loadRuns, runsOfCase } from "../../ledger/queries/runs.ts";
import { lock, now, together, type Work } from "../../ledger/stores/store.ts";
import { loadControl } from "../../ledger/streams/control.ts";
import { isCaseErased } from "../../ledger/streams/decisions.ts";
import { runStream } from "../../ledger/streams/run.ts";
import type { Called } from "../../ledger/streams/run-events.ts";
import type { Control } from "../../rollout/control.ts";
import { endingOf, errorText, returned, returnedError } from "../call/ending.ts";
import { judge, type Malformed, malformedBy } from "../call/judge.ts";
import { introductions, type NewRelease } from "../deployment.ts";
import { redactionKey } from "../redaction-key.ts";
import { keptContext } from "../run/case-data.ts";
import { appendDecision, type DecisionChange } from "./decisions.ts";

export interface RecordedCall {
  readonly tool: string;
  /** The raw text, where the model's arguments were not valid JSON. */
  readonly args: Json;
  readonly result?: Json;
  /** The tool did nothing. */
  readonly refused?: boolean;
  /** The trace marks the result as an error. That does not say whether anything was done: a timeout may have paid. */
  readonly isError?: boolean;
}

/** A run that happened elsewhere. */
export interface RecordedRun {
  /** Where it was read, for errors. */
  readonly place: string;
  readonly case: string;
  /** A known release's id, or a label or fields that are added to the config's release. */
  readonly release?: string | JsonObject;
  readonly at?: number;
  readonly cost?: number;
  readonly durationMs?: number;
  readonly error?: string;
  readonly context?: JsonObject;
  readonly calls: readonly RecordedCall[];
}

export interface RecordedDecision {
  readonly place: string;
  readonly case: string;
  readonly source: string;
  readonly actions: readonly DecidedAction[];
}

export interface RunImport {
  readonly imported: number;
  readonly unchanged: number;
  readonly releases: readonly string[];
}

const MAX_RELEASES = 1_000;
/** `opened` is the first event of an imported run, and `started` the second. */
const ATTEMPT = 2;

/** Records runs as shadow evidence, all or nothing. They assign no case, and the policy alone judges their calls. */
export async function importRuns(
  ledger: Ledger,
  spec: AgentSpec,
  runs: AsyncIterable<RecordedRun>,
): Promise<RunImport> {
  const key = await redactionKey(ledger, spec);
  const result = await ledger.session(namedAccess(`import/${spec.name}`, true), async (step) => {
    const control = (await step(loadControl(ledger, spec.name))).state;
    const named = new Map<string, NewRelease>();
    const releaseOf = (given: RecordedRun["release"]): string => releaseFor(spec, control, given, named);
    const counts = { imported: 0, unchanged: 0 };
    for await (const run of runs)
      counts[await step(located(run.place, appendRun(ledger, spec, run, releaseOf, key)))] += 1;
    const releases = new Map([...named.values()].map((release) => [release.id, release]));
    await step(introduceLast(ledger, spec, [...releases.values()]));
    return { ...counts, releases: [...releases.keys()] };
  });
  await ledger.loaded(result.imported);
  return result;
}

/** Records decisions, all or nothing. */
export async function importDecisions(
  ledger: Ledger,
  spec: AgentSpec,
  decisions: AsyncIterable<RecordedDecision>,
): Promise<Record<DecisionChange, number>> {
  const key = await redactionKey(ledger, spec);
  return ledger.session(namedAccess(`import/${spec.name}`, true), async (step) => {
    const counts = { imported: 0, replaced: 0, unchanged: 0, skippedLive: 0 };
    for await (const decision of decisions) {
      counts[await step(located(decision.place, appendDecision(ledger, spec, decision, key)))] += 1;
    }
    await step(introduceLast(ledger, spec, []));
    return counts;
  });
}

/** The agent's lock is taken only at the end, so that on PostgreSQL a long import holds up no kill and no action. */
function* introduceLast(ledger: Ledger, spec: AgentSpec, releases: readonly NewRelease[]): Work<void> {
  yield* lock(agentLock(spec.name));
  const control = yield* loadControl(ledger, spec.name);
  yield* control.append(introductions(control.state, spec, releases));
}

function* located<T>(place: string, work: Work<T>): Work<T> {
  try {
    return yield* work;
  } catch (error) {
    throw placed(place, error);
  }
}

function releaseFor(
  spec: AgentSpec,
  control: Control,
  given: RecordedRun["release"],
  named: Map<string, NewRelease>,
): string {
  const key = JSON.stringify(given ?? null);
  let release = named.get(key) ?? (typeof given === "string" ? control.releases.get(given) : undefined);
  if (!release) {
    const label = typeof given === "string" ? checkId(given, "`release`") : undefined;
    const parts = given === undefined ? spec.release : extendRelease(spec.release, { recorded: given }, "");
    release = { id: releaseId(parts), parts, label };
  }
  if (named.set(key, release).size > MAX_RELEASES) {
    throw new ShadowgateError("limit_exceeded", `one import may name ${MAX_RELEASES} releases`, {
      help: "`release` is the agent's version, not the id of a run",
    });
  }
  return release.id;
}

function* appendRun(
  ledger: Ledger,
  spec: AgentSpec,
  run: RecordedRun,
  releaseOf: (given: RecordedRun["release"]) => string,
  key: RedactionKey | undefined,
): Work<"imported" | "unchanged"> {
  const { at, cost, durationMs, error } = run;
  checkId(run.case, "`case`");
  if (run.calls.length > LIMITS.actions)
    throw new ShadowgateError("limit_exceeded", `a run may make ${LIMITS.actions} calls`);
  const release = releaseOf(run.release);
  const given = run.context && (toJson(run.context, "context") as JsonObject);
  const context = keptContext(spec, given);
  const calls = run.calls.map((call) => calledEvent(spec, context ?? {}, call, key));
  const made = calls.map(({ tool, payload }) => [tool, payload?.args]);
  const fingerprint = digest([at, cost, durationMs, error !== undefined, given, made]);

  const [runs, isErased] = yield* together(runsOfCase(spec.name, run.case), isCaseErased(ledger, spec.name, run.case));
  if (isErased) return "unchanged";
  const existing = runs.find((row) => row.release === release);
  if (existing) {
    const [stream] = yield* loadRuns(ledger, [existing.id]);
    if (stream?.state.fingerprint === fingerprint && haveSameEndings(stream.state.actions, calls)) return "unchanged";
    throw new ShadowgateError("invalid_input", `this release already has a different run of case \`${run.case}\``, {
      help: "a release gets one run of each case; give the runs of another version their own `release`",
    });
  }

  const secrets = run.calls.flatMap(({ tool, args }) => secretsIn(args, spec.tools.get(tool)?.redact ?? []));
  const failure = error === undefined ? {} : { errored: true, payload: { error: errorText(error, secrets) } };
  const opened = { agent: spec.name, release, case: run.case, criteria: spec.digests.criteria, imported: { at } };
  yield* runStream(ledger, newId(yield* now())).append([
    { type: "opened", mode: "shadow", ...opened, payload: { fingerprint } },
    { type: "started", turn: "", payload: context && { context } },
    ...calls,
    { type: "finished", attempt: ATTEMPT, cost, durationMs, ...failure },
  ]);
  return "imported";
}

/** A corrected result or redacted value changes how a run is judged, and the fingerprint covers neither. */
function haveSameEndings(actions: readonly Action[], calls: readonly Called[]): boolean {
  return calls.every(({ ending, payload }, index) => {
    const { state, refused, result, digests = payload?.digests } = actions[index] ?? {};
    // A call that was blocked, then or now, has no ending.
    if (!state || !ending) return true;
    return canonical([refused, result, digests]) === canonical([ending.refused, payload?.result, payload?.digests]);
  });
}

function calledEvent(spec: AgentSpec, context: JsonObject, call: RecordedCall, key: RedactionKey | undefined): Called {
  const name = asId(call.tool);
  const tool = spec.tools.get(name);
  const effect = tool?.effect ?? "write";
  let args: Json = null;
  let malformed: Malformed | undefined;
  try {
    args = toJson(call.args, "args");
  } catch (error) {
    malformed = malformedBy(error);
  }
  const scope = { agent: spec.name, tool: name, args, context };
  const judgement = judge(tool, scope, malformed);
  const audits = judgement.audits.length > 0 ? judgement.audits : undefined;
  const event = { type: "called", attempt: ATTEMPT, tool: name, effect, rule: judgement.rule, audits } as const;
  const kept = conceal(tool, args, key);
  if (judgement.answer === "deny") {
    return { ...event, verdict: "blocked", code: judgement.code, payload: { ...kept, reason: judgement.reason } };
  }
  const report = call.isError ? returnedError(call.result) : returned(call.result);
  const { ending, payload } = endingOf(
    tool,
    scope,
    call.refused ? { ...report, kind: "refused" } : report,
    secretsIn(args, tool?.redact ?? []),
  );
  const needsApproval = judgement.answer === "approve" || undefined;
  const verdict = effect === "read" ? "allowed" : "simulated";
  return {
    ...event,
    verdict,
    exposure: judgement.exposure,
    needsApproval,
    ending,
    payload: { ...kept, ...payload },
  };
}
