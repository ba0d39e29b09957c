import { ShadowgateError } from "../base/errors.ts";
import { redactionKey } from "../gate/redaction-key.ts";
import type { StandIn } from "../gate/run/active-run.ts";
import { loadRuns, runsOfCase } from "../ledger/queries/runs.ts";
import { loadControl } from "../ledger/streams/control.ts";
import type { Case } from "./cases.ts";
import { attemptOf, concurrently, drive, type Pace, replaying } from "./driver.ts";
import { type AgentModule, refuseIfOff, type Site } from "./module.ts";
import { callKey, hasRedactedInput, keptCall, type RecordedRead, type Redaction, Replay } from "./reads.ts";

/** An error is for good. This many in a row point to an outage or a missing key, which must not spoil every case. */
const ERRORS_IN_A_ROW = 5;

export interface RunOptions extends Pace {
  readonly onProgress?: (cases: number) => void;
}

export interface RunTotals {
  readonly release: string;
  completed: number;
  /** Cases that this release had already run. */
  skipped: number;
  readonly errored: { readonly case: string; readonly error: string }[];
  /** Replayed runs that made a read or needed facts that were not recorded, and so were looked up for real. */
  readonly unrecorded: { readonly case: string; readonly tools: readonly string[] }[];
  /** Replayed cases that were not run, because their input was recorded with redacted values. */
  readonly redacted: string[];
  /** Why some cases were not run. */
  stopped?: string;
}

type Runnable = Case & { readonly reads?: readonly RecordedRead[] };

/** Shadows a module on cases, as evidence for its release. A case that it has already run is skipped. */
export async function runCases(
  site: Site,
  module: AgentModule,
  cases: Iterable<Runnable> | AsyncIterable<Runnable>,
  { concurrency, timeout, onProgress }: RunOptions,
): Promise<RunTotals> {
  refuseIfOff(site.spec);
  await refuseIfKilled(site);
  const totals: RunTotals = {
    release: module.agent.release,
    completed: 0,
    skipped: 0,
    errored: [],
    unrecorded: [],
    redacted: [],
  };
  const redaction = { spec: site.spec, key: await redactionKey(site.ledger, site.spec) };
  let streak = 0;

  async function* unfinished(): AsyncGenerator<Runnable> {
    for await (const next of cases) {
      if (streak >= ERRORS_IN_A_ROW) totals.stopped ??= `${streak} runs in a row ended in an error`;
      if (totals.stopped) return;
      if (await hasRun(site, totals.release, next)) totals.skipped++;
      // A release gets one run of a case, which must not be spent on a placeholder.
      else if (next.reads && hasRedactedInput(next)) totals.redacted.push(next.id);
      else yield next;
    }
  }

  await concurrently(unfinished(), concurrency, async (next) => {
    const replay = next.reads && new Replay(redaction, next.reads, "read");
    const { run } = await drive(module, next, { timeout, standIn: resuming(redaction, replaying(replay)) });
    streak = run.status === "errored" ? streak + 1 : 0;
    if (run.status === "errored") totals.errored.push({ case: next.id, error: run.error ?? "" });
    else if (run.status === "stopped") totals.stopped = "the agent was killed";
    else totals.completed++;
    if (replay && !replay.isFaithful) {
      totals.unrecorded.push({ case: next.id, tools: [...new Set([...replay.unrecorded, ...replay.unrecordedFacts])] });
    }
    onProgress?.(totals.completed + totals.skipped + totals.errored.length);
  });
  return totals;
}

/**
 * A model gives its calls new ids each time. A write that an interrupted attempt had already proposed takes its old id
 * again, or the gate would hold it against the release as a duplicate.
 */
function resuming(redaction: Redaction, next: StandIn): StandIn {
  return (invocation, run) => {
    const { run: state, number } = attemptOf(run);
    const { seen, turn } = state.attempts.get(number) ?? {};
    const { tool, args } = invocation;
    const earlier = state.simulated.find(
      (write) =>
        write.turn === turn && !seen?.has(write.number) && callKey(write) === callKey(keptCall(redaction, tool, args)),
    );
    return next(earlier ? { ...invocation, callId: earlier.callId } : invocation, run);
  };
}

/**
 * A shadow run that a crash or a kill cut short is taken up again. A conversation starts from its first turn, since the
 * agent has forgotten it, and the gate takes the turns that it has seen for redeliveries.
 */
function hasRun({ ledger, spec }: Site, release: string, { id, turns }: Case): Promise<boolean> {
  return ledger.read(function* () {
    const own = (yield* runsOfCase(spec.name, id)).find((row) => row.release === release);
    if (!own) return false;
    if (own.mode === "live" || own.status === "errored") return true;
    if (own.status !== "completed" || turns.length === 1) return own.status === "completed";
    const [run] = yield* loadRuns(ledger, [own.id]);
    return (run?.state.conversation.length ?? 0) >= turns.length;
  });
}

async function refuseIfKilled({ ledger, spec }: Site): Promise<void> {
  const { kill } = (await ledger.read(() => loadControl(ledger, spec.name))).state;
  if (!kill) return;
  throw new ShadowgateError("refused", `\`${spec.name}\` was killed by ${kill.by}, which stops shadow runs too`, {
    help: "`shadowgate resume --to shadow` lets it run in shadow again",
  });
}
