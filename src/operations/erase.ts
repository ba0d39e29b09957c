import { ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import type { AgentSpec } from "../base/spec.ts";
import { erasureOf } from "../evidence/assess.ts";
import { handBackIfOverdue } from "../gate/hand-back.ts";
import { caseAccess } from "../ledger/access.ts";
import { loadEvidence } from "../ledger/evidence.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { loadRuns, runsOfCase } from "../ledger/runs.ts";
import { lock, type Work } from "../ledger/store.ts";
import { erasePayloads, refresh } from "../ledger/stream.ts";
import { decisionStream } from "../ledger/streams/decisions.ts";
import { writeStream } from "../ledger/writes.ts";
import { refused } from "./control.ts";

export interface Erased {
  readonly case: string;
  readonly runs: number;
  readonly decisions: number;
  readonly writes: number;
}

/**
 * Removes a case's arguments, results, context, errors and notes from every release's run, its decisions, and the
 * writes that joined its actions. Each run keeps its outcome, so that erasing a case cannot improve a release's record.
 */
export async function erase(ledger: Ledger, spec: AgentSpec, caseId: string, by: string): Promise<Erased> {
  checkId(by, "the person's name");
  const erased = await ledger.transact(caseAccess(spec.name, checkId(caseId, "--case"), true), () =>
    eraseCase(ledger, spec, caseId, by),
  );
  await ledger.scrub();
  return erased;
}

function* eraseCase(ledger: Ledger, spec: AgentSpec, caseId: string, by: string): Work<Erased> {
  const rows = yield* runsOfCase(spec.name, caseId);
  const evidence = yield* loadEvidence(ledger, spec.name, rows);
  const decisions = decisionStream(ledger, spec.name, caseId);
  yield* refresh(decisions);
  if (rows.length === 0 && decisions.head.seq === 0) {
    throw new ShadowgateError("not_found", `\`${spec.name}\` has no case \`${caseId}\`, so nothing was erased`);
  }

  const erasures = new Map(evidence.map((each) => [each.run.id, erasureOf(spec, each)]));
  for (const run of yield* loadRuns(
    ledger,
    rows.map(({ id }) => id),
  )) {
    yield* handBackIfOverdue(run);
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
  return { case: caseId, runs: rows.length, decisions: decisions.state.bySource.size, writes: findings.length };
}
