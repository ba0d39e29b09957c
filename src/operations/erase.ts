import { messageOf, ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import type { AgentSpec } from "../base/spec.ts";
import { counted } from "../base/text.ts";
import { erasureOf } from "../evidence/assess.ts";
import { handBackIfDue } from "../gate/run/hand-back.ts";
import { caseAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { erasePayloads, refresh } from "../ledger/log/stream.ts";
import { displaceCase } from "../ledger/maintenance/imports.ts";
import { loadEvidence } from "../ledger/queries/evidence.ts";
import { loadRuns, runsOfCase } from "../ledger/queries/runs.ts";
import { lock, type Work } from "../ledger/stores/store.ts";
import { listAgents } from "../ledger/streams/control.ts";
import { decisionStream } from "../ledger/streams/decisions.ts";
import { NOTING, unjoinedFindings, writeStream } from "../ledger/streams/writes.ts";
import { refused } from "./control.ts";

export interface Erased {
  readonly case: string;
  readonly runs: number;
  readonly decisions: number;
  readonly writes: number;
  /** A sentence for each place that may still hold the case's data. */
  readonly not_reached: readonly string[];
}

const NEVER_REACHED = [
  "Backups, replicas and copies of the ledger that were made earlier still hold the case.",
  "So may reports, exports, eval files and logs that were written earlier, and the files that it was imported from.",
  "The ledger keeps the case's id, its tools' names, verdicts, times, costs, exposures and outcomes, digests of its targets, the names of those who dealt with it, and the reasons for kills.",
];

/**
 * Removes a case's arguments, results, context, errors and notes from every release's run, its decisions, and the
 * writes that joined its actions. Each run keeps its outcome, so that erasing a case cannot improve a release's record.
 */
export async function erase(ledger: Ledger, spec: AgentSpec, caseId: string, by: string): Promise<Erased> {
  checkId(by, "the person's name");
  const erased = await ledger.transact(caseAccess(spec.name, checkId(caseId, "--case"), true), () =>
    eraseCase(ledger, spec, caseId, by),
  );
  // The case is erased. Failing to clear up after it must not make it look otherwise.
  const inStore = await ledger
    .scrub()
    .catch((error: unknown) => [`The store's files may still hold the case, so erase it again: ${messageOf(error)}`]);
  return { ...erased, not_reached: [...inStore, ...erased.not_reached, ...NEVER_REACHED] };
}

function* eraseCase(ledger: Ledger, spec: AgentSpec, caseId: string, by: string): Work<Erased> {
  const elsewhere = yield* elsewhereInLedger(ledger, spec.name, caseId);
  yield* lock(NOTING);
  const wasStaged = yield* displaceCase(ledger, spec.name, caseId);
  const rows = yield* runsOfCase(spec.name, caseId);
  const evidence = yield* loadEvidence(ledger, spec.name, rows);
  const decisions = decisionStream(ledger, spec.name, caseId);
  yield* refresh(decisions);
  if (rows.length === 0 && decisions.head.seq === 0 && !wasStaged) {
    throw new ShadowgateError("not_found", `\`${spec.name}\` has no case \`${caseId}\`, so nothing was erased`);
  }

  const erasures = new Map(evidence.map((each) => [each.run.id, erasureOf(spec, each)]));
  for (const run of yield* loadRuns(
    ledger,
    rows.map(({ id }) => id),
  )) {
    yield* handBackIfDue(run);
    if (run.state.dueAt !== undefined) {
      throw refused(
        `case \`${caseId}\` is still live (${run.state.status})`,
        "erase it once it has completed or been handed back",
      );
    }
    yield* erasePayloads(run, { type: "erased", by, outcomes: {}, ...erasures.get(run.state.id) });
  }
  const findings = evidence.flatMap((each) => each.findings);
  for (const { id } of findings) {
    const write = writeStream(ledger, id);
    yield* lock({ name: write.name });
    yield* refresh(write);
    yield* erasePayloads(write, { type: "erased", by });
  }
  yield* erasePayloads(decisions, { type: "erased", by });
  return {
    case: caseId,
    runs: rows.length,
    decisions: decisions.state.bySource.size,
    writes: findings.length,
    not_reached: elsewhere,
  };
}

/** What the ledger holds that may be of the case, and that nothing ties to this agent's. */
function* elsewhereInLedger(ledger: Ledger, agent: string, caseId: string): Work<string[]> {
  const places: string[] = [];
  for (const other of (yield* listAgents()).filter((name) => name !== agent)) {
    const decisions = decisionStream(ledger, other, caseId);
    yield* refresh(decisions);
    if (!decisions.isErased && (decisions.head.seq > 0 || (yield* runsOfCase(other, caseId)).length > 0))
      places.push(`The agent \`${other}\` has a case with the same id: erase it with --agent ${other}.`);
  }
  const unjoined = (yield* unjoinedFindings(agent, 0)).reduce((sum, { count }) => sum + count, 0);
  if (unjoined > 0) {
    places.push(
      `${counted(unjoined, "watched write")} joined no action, so no erasure reaches the path and values of any that belongs to this case.`,
    );
  }
  return places;
}
