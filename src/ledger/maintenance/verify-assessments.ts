import { sha256, short } from "../../base/digest.ts";
import { type AssessedSpec, assessRecorded } from "../../evidence/assess.ts";
import { differingColumn, rowOf } from "../../evidence/stored/row.ts";
import { type AssessmentSettings, specFrom } from "../../evidence/stored/settings.ts";
import { nameOf, type PlacedRow, type SumRow, Sums } from "../../evidence/stored/sums.ts";
import type { Ledger } from "../ledger.ts";
import { type AssessmentSet, rowsOfRuns } from "../queries/assessments.ts";
import { EVIDENCE_PAGE, type LoadedEvidence, loadEvidence } from "../queries/evidence.ts";
import { type RunRow, runsOfRelease } from "../queries/runs.ts";
import { allStaleCases, markedAmong } from "../queries/stale.ts";
import { count, type Runner, select, sql, type Work } from "../stores/store.ts";

type Report = (problem: string) => void;

type StoredSet = AssessmentSet & { readonly settings: string };

/**
 * Assesses every run again under the settings that each set keeps, and holds the stored rows and sums to that. Only a run
 * that is marked stale may differ. The streams must have been found sound.
 */
export async function verifyAssessments(ledger: Ledger, step: Runner, report: Report): Promise<void> {
  const sets = await step(
    select<StoredSet>(sql("SELECT * FROM assessment_sets WHERE filled_to IS NOT NULL ORDER BY id")),
  );
  for (const set of sets) {
    const about: Report = (problem) => report(`assessments of ${set.agent}, release ${short(set.release)}: ${problem}`);
    if (sha256(set.settings) !== set.digest) about("their settings do not match their digest");
    // Readers never look at a set that another version of the code wrote.
    const spec = sha256(set.settings) === set.digest && specFrom(JSON.parse(set.settings) as AssessmentSettings);
    if (spec) await new SetVerifier(ledger, set, spec, about).verify(step);
  }
  for (const table of ["assessments", "assessment_sums", "stale_assessments"]) {
    const orphans = await step(count(`${table} WHERE set_id NOT IN (SELECT id FROM assessment_sets)`));
    if (orphans > 0) report(`${table}: ${orphans} of its rows belong to no set`);
  }
}

class SetVerifier {
  readonly #ledger: Ledger;
  readonly #set: AssessmentSet;
  readonly #spec: AssessedSpec;
  readonly #report: Report;
  readonly #sums = new Sums();
  #rows = 0;
  #staleCases: ReadonlySet<string> | undefined;

  constructor(ledger: Ledger, set: AssessmentSet, spec: AssessedSpec, report: Report) {
    this.#ledger = ledger;
    this.#set = set;
    this.#spec = spec;
    this.#report = report;
  }

  async verify(step: Runner): Promise<void> {
    const { agent, release } = this.#set;
    for (let after: string | undefined = ""; after !== undefined; ) {
      const runs: RunRow[] = await step(runsOfRelease(agent, release, after, EVIDENCE_PAGE));
      await step(this.#checkRows(runs.filter(({ id }) => id <= (this.#set.filled_to ?? ""))));
      after = runs[EVIDENCE_PAGE - 1]?.id;
    }
    await step(this.#checkSums());
  }

  *#checkRows(runs: readonly RunRow[]): Work<void> {
    if (runs.length === 0) return;
    const ids = runs.map(({ id }) => id);
    const stored = new Map((yield* rowsOfRuns(this.#set, ids)).map((row) => [row.run, row]));
    const marked = yield* markedAmong(this.#set, ids);
    for (const evidence of yield* loadEvidence(this.#ledger, this.#set.agent, runs)) {
      const { run } = evidence;
      const row = stored.get(run.id);
      const problem = row ? this.#problemWith(row, evidence) : "it is missing";
      if (problem && !marked.has(run.id) && !(yield* this.#isStale(run.case)))
        this.#report(`run ${run.id}: ${problem}`);
      if (row) this.#addToSums(row);
    }
  }

  #problemWith(row: PlacedRow, evidence: LoadedEvidence): string | undefined {
    if (row.is_running === 1 && row.seq < evidence.seq) return undefined;
    const at = row.is_late ? Number.POSITIVE_INFINITY : Number.NEGATIVE_INFINITY;
    const column = differingColumn(rowOf(this.#spec, assessRecorded(this.#spec, evidence, at), evidence.seq, at), row);
    return column && `\`${column}\` does not match its events`;
  }

  *#isStale(caseId: string): Work<boolean> {
    this.#staleCases ??= yield* allStaleCases(this.#set.agent, Number.POSITIVE_INFINITY);
    return this.#staleCases?.has(caseId) === true;
  }

  #addToSums(row: PlacedRow): void {
    this.#rows++;
    try {
      this.#sums.addRow(row);
    } catch {
      this.#report(`run ${row.run}: \`counts\` cannot be read`);
    }
  }

  *#checkSums(): Work<void> {
    const { id, size } = this.#set;
    const rows = yield* count("assessments WHERE set_id = ?", id);
    if (rows !== this.#rows) this.#report(`${rows - this.#rows} of their rows belong to no run`);
    if (rows !== size) this.#report(`they have ${rows} rows, and ${size} were stored`);
    const sums = yield* select<SumRow>(sql("SELECT * FROM assessment_sums WHERE set_id = ?", id));
    const stored = new Map(sums.map((sum) => [nameOf(sum), sum]));
    for (const sum of this.#sums.rows()) {
      const found = stored.get(nameOf(sum));
      if (!found || differingColumn(sum, found)) this.#report(`the sum of ${nameOf(sum)} does not match its rows`);
      stored.delete(nameOf(sum));
    }
    for (const key of stored.keys()) this.#report(`the sum of ${key} has no rows`);
  }
}
