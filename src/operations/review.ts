import { type Gathered, gather } from "../assessments/gather.ts";
import { sha256 } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { Run } from "../base/records.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Mode, Outcome, Ruling } from "../base/words.ts";
import type { Assessment } from "../evidence/assess.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { runsOfCase } from "../ledger/queries/runs.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { chooseRelease } from "../rollout/releases.ts";
import { changeRun, doneBy, type Person } from "./change-run.ts";
import { refused } from "./control.ts";
import { type ActionView, actionView } from "./views.ts";

/** A run that waits for a ruling. */
export interface ReviewItem {
  readonly id: string;
  readonly case: string;
  readonly mode: Mode;
  /** Absent for a live run: people did not decide its case. */
  readonly outcome?: Outcome;
  readonly differences: Assessment["differences"];
  readonly actions: readonly ActionView[];
}

const WORST_FIRST: readonly Outcome[] = ["riskier", "errored", "different", "safer"];

/** Keeps the first few runs to review out of any number, as `gather` passes them by. */
export class ReviewQueue {
  /** How many wait in all. */
  waiting = 0;
  readonly #limit: number;
  readonly #rank: (assessment: Assessment, counts: boolean) => string | undefined;
  #kept: { readonly rank: string; readonly assessment: Assessment }[] = [];

  private constructor(limit: number, rank: (assessment: Assessment, counts: boolean) => string | undefined) {
    this.#limit = limit;
    this.#rank = rank;
  }

  /** Shadow runs that disagree with the decision, riskier first. */
  static ofDisagreements(limit: number): ReviewQueue {
    return new ReviewQueue(limit, ({ run, outcome, leftOut }) => {
      const place = WORST_FIRST.indexOf(outcome);
      return run.mode === "shadow" && place >= 0 && !leftOut ? `${place}${run.id}` : undefined;
    });
  }

  /** A random sample of this ramp step's completed live runs. It is drawn by hash, so asking again cannot redraw it. */
  static ofLiveSample(limit: number): ReviewQueue {
    return new ReviewQueue(limit, ({ run }, counts) =>
      counts && run.mode === "live" && run.status === "completed" ? sha256(run.id) : undefined,
    );
  }

  add(assessment: Assessment, counts: boolean): void {
    const rank = assessment.ruling === undefined && !assessment.run.erased ? this.#rank(assessment, counts) : undefined;
    if (rank === undefined) return;
    this.waiting += 1;
    if (this.#kept.push({ rank, assessment }) >= 2 * this.#limit) this.#trim();
  }

  items(now: number): ReviewItem[] {
    this.#trim();
    return this.#kept.map(({ assessment: { run, outcome, differences } }) => ({
      id: run.id,
      case: run.case,
      mode: run.mode,
      outcome: run.mode === "shadow" ? outcome : undefined,
      differences,
      actions: run.actions.map((action) => actionView({ run, action }, now)),
    }));
  }

  #trim(): void {
    this.#kept = this.#kept.sort((left, right) => (left.rank < right.rank ? -1 : 1)).slice(0, this.#limit);
  }
}

export function fillQueue(
  ledger: Ledger,
  spec: AgentSpec,
  release: string | undefined,
  queue: ReviewQueue,
): Promise<Gathered> {
  return gather(ledger, spec, release, (assessment, counts) => queue.add(assessment, counts));
}

/** The id of a release's run of a case. */
export function runOfCase(ledger: Ledger, agent: string, caseId: string, release?: string): Promise<string> {
  return ledger.read(function* () {
    const { id } = chooseRelease((yield* loadControl(ledger, agent)).state, release);
    const runs = yield* runsOfCase(agent, caseId);
    const run = runs.find((row) => row.release === id);
    if (run) return run.id;
    throw new ShadowgateError("not_found", `this release has no run of case \`${caseId}\``, {
      help: runs.length > 0 ? "another release has one: name it with --release" : undefined,
    });
  });
}

/** Records a reviewer's ruling on a run, and gives the run. A later one replaces it, and both stay in the ledger. */
export function rule(ledger: Ledger, agent: string, runId: string, ruling: Ruling, person: Person): Promise<Run> {
  return changeRun(ledger, agent, runId, function* (stream) {
    if (stream.state.erased) throw refused(`case \`${stream.state.case}\` was erased, so there is nothing to rule on`);
    yield* stream.append([{ type: "reviewed", ruling, ...doneBy(person) }]);
    return stream.state;
  });
}
