import { ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import { isObject, type JsonObject, toJson } from "../../base/json.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Handler } from "../../base/words.ts";
import { authorityAccess } from "../../ledger/access.ts";
import { newId } from "../../ledger/log/ids.ts";
import { refresh } from "../../ledger/log/stream.ts";
import { displaceCase } from "../../ledger/maintenance/imports.ts";
import { handlerOf, loadRuns, type RunRow, runsAndStagedOfCase, runsOfCase } from "../../ledger/queries/runs.ts";
import { together, type Work } from "../../ledger/stores/store.ts";
import { isCaseErased } from "../../ledger/streams/decisions.ts";
import { type RunStream, runStream } from "../../ledger/streams/run.ts";
import type { Opened, RunEvent } from "../../ledger/streams/run-events.ts";
import { grantFor, isFirstChoice, type ReleaseState } from "../../rollout/authority.ts";
import type { Grant } from "../../rollout/control.ts";
import { bucketOf } from "../../rollout/slice.ts";
import { type Deployment, introduce, loadReleaseState, takeRun } from "../deployment.ts";
import { keptContext, keptInput } from "./case-data.ts";
import { handBack, handBackIfDue } from "./hand-back.ts";
import { takeStep } from "./step-queue.ts";
import type { SharedState } from "./steps.ts";

export interface CaseInput {
  /** The case's id in your own system. The same id continues the same run, in any process. */
  readonly id: string;
  /** What a canary's slice is drawn by, such as the customer. By default, the id. */
  readonly sliceKey?: string;
  /** Facts for rules to read as `context`. They are recorded with the run. */
  readonly context?: object;
  /** What the agent was given. It is recorded with the run, so that a replay, an eval or a rehearsal can repeat it. */
  readonly input?: object;
  /** Names a new step of a conversation. A second `runCase` of one turn is a redelivery of it. */
  readonly turn?: string | number;
  /** Run in shadow and assign nothing, whatever the release is signed for. */
  readonly observe?: boolean;
}

/** An attempt that has been started. */
export interface Opening {
  readonly run: RunStream;
  readonly attempt: number;
  readonly handler: Handler;
}

interface Arrival {
  readonly id: string;
  readonly bucket: number;
  readonly turn: string;
  readonly context?: JsonObject;
  readonly input?: JsonObject;
  readonly observe: boolean;
}

/**
 * From now on every run in this process only observes, whoever opens it. The mark is in the environment so that it also
 * binds a second copy of this package, and the workers and processes that this one starts.
 */
export function observeOnly(): void {
  process.env.SHADOWGATE_OBSERVE = "1";
}

function arrivalOf(spec: AgentSpec, { id, sliceKey, context, input, turn, observe }: CaseInput): Arrival {
  checkId(id, "a case's `id`");
  return {
    id,
    bucket: bucketOf(spec.name, sliceKey === undefined ? id : checkId(sliceKey, "`sliceKey`")),
    turn: turn === undefined ? "" : checkId(typeof turn === "number" ? String(turn) : turn, "`turn`"),
    context: keptContext(spec, objectOf(context, "context")),
    input: keptInput(spec, objectOf(input, "input")),
    observe: Boolean(observe) || Boolean(process.env.SHADOWGATE_OBSERVE),
  };
}

function objectOf(value: object | undefined, name: string): JsonObject | undefined {
  const copy = value === undefined ? undefined : toJson(value, name);
  if (copy === undefined || isObject(copy)) return copy;
  throw new ShadowgateError("invalid_input", `\`${name}\` must be an object`);
}

/** Opens or continues a release's run of a case. The first that is not an observer's assigns the case for good. */
export async function openRun(deployment: Deployment, input: CaseInput): Promise<Opening> {
  const arrival = arrivalOf(deployment.spec, input);
  for (;;) {
    // An assignment is synced to disk: forgotten, it could give the agent a case that people have already done.
    const durable = !arrival.observe;
    const opening = await takeStep({
      deployment,
      case: arrival.id,
      durable,
      work: (shared) => start(deployment, shared, arrival),
    });
    if (opening) return opening;
    await introduce(deployment, [deployment.release]);
  }
}

/** It gives nothing if the ledger has yet to be told of the release. */
function* start(deployment: Deployment, shared: SharedState, arrival: Arrival): Work<Opening | undefined> {
  const { ledger, spec, release } = deployment;
  const { turn, context, input } = arrival;
  const [{ runs, staged }, isErased] = yield* together(
    runsAndStagedOfCase(spec.name, arrival.id),
    isCaseErased(ledger, spec.name, arrival.id),
  );
  const { releaseState } = shared;
  if (!releaseState.control.releases.has(release.id)) return undefined;
  // A run would bring its data back, and without its payloads could not tell a repeat from a new call.
  if (isErased) throw new ShadowgateError("refused", `case \`${arrival.id}\` was erased, so it takes no more runs`);
  if (staged.includes(release.id)) yield* displaceCase(ledger, spec.name, arrival.id);
  const own = runs.find((row) => row.release === release.id);
  const run = own ? takeRun(deployment, own.id) : runStream(ledger, newId(releaseState.now));
  if (own) yield* resume(run, releaseState, arrival);

  const earlier = yield* currentHandler(deployment, runs, arrival);
  const isAssigning = earlier === undefined && !arrival.observe;
  // A shadow run never turns live, so a release that has observed a case can only give it to people.
  const authority = isAssigning && !own ? grantFor(releaseState, arrival.bucket) : undefined;
  const grant = authority && "code" in authority ? undefined : authority;
  const handler = earlier ?? (grant ? "agent" : "people");

  const events: RunEvent[] = own ? [] : [opened(releaseState, arrival, grant)];
  if (isAssigning) events.push({ type: "assigned", handler });
  yield* run.append([...events, { type: "started", turn, payload: (context ?? input) && { context, input } }]);
  return { run, attempt: run.head.seq, handler };
}

function opened({ spec, release }: ReleaseState, { id, bucket }: Arrival, grant: Grant | undefined): Opened {
  const terms = grant && { step: grant.step, bucket, lease: spec.lease };
  const mode = grant ? "live" : "shadow";
  return { type: "opened", agent: spec.name, release, case: id, mode, criteria: spec.digests.criteria, terms };
}

function* resume(run: RunStream, releaseState: ReleaseState, { id, turn, observe }: Arrival): Work<void> {
  yield* refresh(run);
  yield* handBackIfDue(run);
  const { terms, turns } = run.state;
  if (!terms || run.state.handBack) return;
  if (observe)
    throw new ShadowgateError("refused", `this release has case \`${id}\` live, so it cannot also observe it`);
  const grant = grantFor(releaseState, terms.bucket);
  if (!turns.get(turn) && "code" in grant) yield* handBack(run, grant.code);
}

/**
 * Who has the case. If another release has it live, and a turn that it has never seen is sent here to be handled, then
 * that release is gone. This one may only shadow, so the case goes back to people instead of to nobody.
 */
function* currentHandler(
  { ledger, release }: Deployment,
  runs: readonly RunRow[],
  arrival: Arrival,
): Work<Handler | undefined> {
  const holder = runs.find((row) => row.handler === "agent" && row.release !== release.id);
  const [other] = yield* loadRuns(ledger, holder ? [holder.id] : []);
  if (!other) return handlerOf(runs);
  yield* handBackIfDue(other);
  if (!arrival.observe && !other.state.turns.has(arrival.turn)) yield* handBack(other, "release_changed");
  return other.state.handBack ? "people" : "agent";
}

/** Whether this release is the one that should handle a case, live. At most one release is. It assigns nothing. */
export function wouldAct(deployment: Deployment, input: Pick<CaseInput, "id" | "sliceKey">): Promise<boolean> {
  const { ledger, spec, release } = deployment;
  const { id, bucket, observe } = arrivalOf(spec, input);
  if (observe) return Promise.resolve(false);
  return ledger.transact(authorityAccess(spec.name), function* () {
    const releaseState = yield* loadReleaseState(deployment);
    const [runs, isErased] = yield* together(runsOfCase(spec.name, id), isCaseErased(ledger, spec.name, id));
    if (isErased) return false;
    const own = runs.find((row) => row.release === release.id);
    if (own) return own.mode === "live" && handlerOf(runs) === "agent";
    return handlerOf(runs) === undefined && isFirstChoice(releaseState, bucket);
  });
}
