import { messageOf, ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import type { AgentSpec } from "../base/spec.ts";
import { counted } from "../base/text.ts";
import { erasureOf } from "../evidence/assess.ts";
import { handBackIfDue } from "../gate/run/hand-back.ts";
import { caseAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { erasePayloads, loadAll, refresh } from "../ledger/log/stream.ts";
import { clearAbandonedImports, displaceCase } from "../ledger/maintenance/imports.ts";
import { loadEvidence } from "../ledger/queries/evidence.ts";
import { loadRuns, runsOfCase, runsOfCases } from "../ledger/queries/runs.ts";
import { lock, type Work } from "../ledger/stores/store.ts";
import { listAgents } from "../ledger/streams/control.ts";
import { decisionStream, isCaseErased, loadDecisions } from "../ledger/streams/decisions.ts";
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

const REASON_LENGTH = 200;

const ON_SERVER_DISKS =
  "PostgreSQL's write-ahead log, its archives and the disk pages that were freed hold the data until the server overwrites them.";

const NEVER_REACHED = [
  "Backups, replicas and copies of the ledger that were made earlier still hold the data.",
  "So may reports, exports, eval files and logs that were written earlier, and the files that were imported.",
  "The ledger keeps a case's id, its tools' names, verdicts, times, costs, exposures and outcomes, digests of its targets and of what its limits count by, the names of those who dealt with it, and the reasons for kills and erasures.",
];

/** Who erases, and why. Both stay in the ledger, with the erasure of each case. */
export interface Eraser {
  readonly by: string;
  readonly reason?: string;
}

export function checkEraser({ by, reason }: Eraser): Eraser {
  return { by: checkId(by, "the person's name"), reason: reason?.slice(0, REASON_LENGTH).toWellFormed() };
}

/**
 * Removes a case's arguments, results, facts, messages, context, errors and notes from every release's run, its
 * decisions, and the writes that joined its actions. Each run keeps its outcome, so that erasing a case cannot improve
 * a release's record.
 */
export async function erase(
  ledger: Ledger,
  spec: AgentSpec,
  caseId: string,
  by: string,
  reason?: string,
): Promise<Erased> {
  const eraser = checkEraser({ by, reason });
  const erased = await ledger.transact(caseAccess(spec.name, checkId(caseId, "--case"), true), function* () {
    const elsewhere = yield* elsewhereInLedger(ledger, spec.name, caseId);
    yield* lock(NOTING);
    if (!(yield* displaceCase(ledger, spec.name, caseId)) && !(yield* hasCase(ledger, spec.name, caseId)))
      throw new ShadowgateError("not_found", `\`${spec.name}\` has no case \`${caseId}\`, so nothing was erased`);
    return { case: caseId, ...(yield* eraseCases(ledger, spec, [caseId], eraser)), not_reached: elsewhere };
  });
  return { ...erased, not_reached: await clearUp(ledger, spec.name, erased.not_reached) };
}

/** Clears what erasures have left in the store, and gives all that they did not reach. */
export async function clearUp(ledger: Ledger, agent: string, elsewhere: readonly string[] = []): Promise<string[]> {
  // The data is erased. Failing to clear up after it must not make it look otherwise.
  const inStore = await clearAbandonedImports(ledger, agent)
    .then(() => ledger.scrub())
    .catch((error: unknown) => [`The store's files may still hold the data, so erase it again: ${messageOf(error)}`]);
  return [...inStore, ...elsewhere, ...(ledger.dialect === "postgres" ? [ON_SERVER_DISKS] : []), ...NEVER_REACHED];
}

/** The caller holds the cases' locks and `NOTING`, and no import has anything staged for them. */
export function* eraseCases(
  ledger: Ledger,
  spec: AgentSpec,
  caseIds: readonly string[],
  eraser: Eraser,
): Work<Pick<Erased, "runs" | "decisions" | "writes">> {
  const rows = yield* runsOfCases(spec.name, caseIds);
  const evidence = yield* loadEvidence(ledger, spec.name, rows);
  const erasures = new Map(evidence.map((each) => [each.run.id, erasureOf(spec, each)]));
  const runs = yield* loadRuns(ledger, [...erasures.keys()]);
  const decisions = yield* loadDecisions(ledger, spec.name, caseIds);

  for (const run of runs) {
    yield* handBackIfDue(run);
    const { id, case: caseId, status, dueAt } = run.state;
    if (dueAt !== undefined)
      throw refused(
        `case \`${caseId}\` is still live (${status})`,
        "erase it once it has completed or been handed back",
      );
    yield* erasePayloads(run, { type: "erased", by: eraser.by, outcomes: {}, ...erasures.get(id) });
  }
  for (const stream of decisions) yield* erasePayloads(stream, { type: "erased", ...eraser });
  const writes = evidence.flatMap(({ findings }) => findings.map(({ id }) => id));
  yield* eraseWrites(ledger, writes, eraser);
  return {
    runs: runs.length,
    decisions: decisions.reduce((sum, { state }) => sum + state.bySource.size, 0),
    writes: writes.length,
  };
}

export function* eraseWrites(ledger: Ledger, ids: readonly string[], eraser: Eraser): Work<void> {
  const writes = ids.map((id) => writeStream(ledger, id));
  for (const { name } of writes) yield* lock({ name });
  yield* loadAll(writes);
  for (const write of writes) yield* erasePayloads(write, { type: "erased", ...eraser });
}

function* hasCase(ledger: Ledger, agent: string, caseId: string): Work<boolean> {
  const decisions = decisionStream(ledger, agent, caseId);
  yield* refresh(decisions);
  return decisions.head.seq > 0 || (yield* runsOfCase(agent, caseId)).length > 0;
}

/** What the ledger holds that may be of the case, and that nothing ties to this agent's. */
function* elsewhereInLedger(ledger: Ledger, agent: string, caseId: string): Work<string[]> {
  const places: string[] = [];
  for (const other of (yield* listAgents()).filter((name) => name !== agent)) {
    if ((yield* hasCase(ledger, other, caseId)) && !(yield* isCaseErased(ledger, other, caseId)))
      places.push(`The agent \`${other}\` has a case with the same id: erase it with --agent ${other}.`);
  }
  const unjoined = (yield* unjoinedFindings(agent, 0)).reduce((sum, { count }) => sum + count, 0);
  if (unjoined > 0) {
    places.push(
      `${counted(unjoined, "watched write")} joined no action, so only \`erase --older-than\` reaches the path and values of any that belongs to this case.`,
    );
  }
  return places;
}
