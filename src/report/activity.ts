import type { Action } from "../base/records.ts";
import { isFault } from "../base/verdict.ts";
import type { Assessment } from "../evidence/assess.ts";
import { noOutcomes, type OutcomeCounts } from "../evidence/criteria/tally.ts";
import { type Group, Groups } from "./groups.ts";
import { MedianDuration } from "./median.ts";

export interface BlockedCalls extends Group {
  readonly tool: string;
  readonly code?: string;
  readonly rule?: string;
  /** The agent's own doing, and so counted by the `blocked` criterion. */
  readonly fault: boolean;
  /** The first case in which it happened, and the reason given there. */
  readonly case: string;
  readonly reason?: string;
}

export interface AuditedCalls extends Group {
  readonly tool: string;
  readonly rule: string;
  readonly case: string;
}

/** What a report tells of a release's runs beyond the measures of the criteria. */
export class Activity {
  /** The shadow runs' outcomes against each source. */
  readonly sources = new Groups<Group & { readonly source: string; readonly outcomes: OutcomeCounts }>();
  readonly blocked = new Groups<BlockedCalls>();
  readonly audited = new Groups<AuditedCalls>();
  readonly handBacks = new Groups<Group & { readonly cause: string }>();
  readonly duration = { shadow: new MedianDuration(), live: new MedianDuration() };
  /** A `real` write reached its tool: it was live, or was imported from a run that had already happened. */
  readonly writes = { real: 0, rejected: 0, simulated: 0 };
  readonly tokens = { input: 0, output: 0 };
  needingApproval = 0;
  divergedReads = 0;
  replacedDecisions = 0;
  erasedRuns = 0;

  add(assessment: Assessment): void {
    const { run, handBack } = assessment;
    for (const action of run.actions) this.#addCall(action, run.case);
    if (assessment.leftOut) return;
    this.#addWrites(assessment);
    if (run.mode === "shadow") this.#addOutcomes(assessment);
    if (handBack !== undefined) this.handBacks.add(handBack, () => ({ cause: handBack, count: 0 }));
    if (run.durationMs !== undefined) this.duration[run.mode].add(run.durationMs);
    if (run.erased) this.erasedRuns++;
    this.tokens.input += run.tokens?.input ?? 0;
    this.tokens.output += run.tokens?.output ?? 0;
  }

  #addCall({ tool, verdict, code, rule, reason, audits, needsApproval, diverged }: Action, id: string): void {
    if (verdict === "blocked") {
      const first = (): BlockedCalls => ({ tool, code, rule, fault: isFault(code), count: 0, case: id, reason });
      this.blocked.add(JSON.stringify([tool, code, rule]), first);
    }
    for (const audit of audits) {
      this.audited.add(JSON.stringify([tool, audit]), () => ({ tool, rule: audit, count: 0, case: id }));
    }
    if (needsApproval) this.needingApproval++;
    if (diverged) this.divergedReads++;
  }

  #addWrites({ run, proposals }: Assessment): void {
    for (const { action, effect, failed } of proposals) {
      if (effect === "handoff" || action.verdict === "pending") continue;
      const isReal = run.imported || run.mode === "live";
      this.writes[isReal ? "real" : "simulated"]++;
      if (isReal && failed) this.writes.rejected++;
    }
  }

  #addOutcomes({ outcomes, redecided }: Assessment): void {
    for (const [source, outcome] of outcomes) {
      const group = this.sources.add(source, () => ({ source, count: 0, outcomes: noOutcomes() }));
      if (group) group.outcomes[outcome]++;
    }
    if (redecided) this.replacedDecisions++;
  }
}
