import { digest, short } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Outcome } from "../base/words.ts";
import { assess } from "../evidence/assess.ts";
import type { Difference } from "../evidence/compare/differences.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { readEvidence } from "../ledger/queries/evidence.ts";
import { callKey } from "./reads.ts";

export const CHANGES = ["broken", "fixed", "changed", "unchanged", "undecided"] as const;

/** What became of a case between two releases. */
export type OutcomeChange = (typeof CHANGES)[number];

/** It is printed as JSON just as it is. */
export interface SideBySide {
  readonly before: string;
  readonly after: string;
  /** Of the cases that both releases ran. */
  readonly counts: Readonly<Record<OutcomeChange, number>>;
  /** Those whose outcome differs, or that made a new read. Broken ones come first. */
  readonly cases: readonly CaseChange[];
}

export interface CaseChange {
  readonly case: string;
  readonly change: OutcomeChange;
  readonly before: Outcome;
  readonly after: Outcome;
  /** Where the release that does not match departs from the decision: the later one, unless the case was fixed. */
  readonly differences: readonly Difference[];
  /** The tools of reads that only the later run made. */
  readonly new_reads: readonly string[];
}

interface Side {
  readonly case: string;
  readonly outcome: Outcome;
  readonly differences: readonly Difference[];
  /** Each read's tool, by a digest of the call. */
  readonly reads: ReadonlyMap<string, string>;
}

/** Sets two releases' runs of the same cases beside each other, judged against the same decisions. */
export async function sideBySide(ledger: Ledger, spec: AgentSpec, before: string, after: string): Promise<SideBySide> {
  if (before === after) {
    throw new ShadowgateError("invalid_input", `both sides are release ${short(before)}`, {
      help: "name an earlier release; `shadowgate releases` lists them",
    });
  }
  const earlier = new Map<string, Side>();
  for await (const side of sidesOf(ledger, spec, before)) earlier.set(side.case, side);

  const counts = { broken: 0, fixed: 0, changed: 0, unchanged: 0, undecided: 0 };
  const cases: CaseChange[] = [];
  for await (const later of sidesOf(ledger, spec, after)) {
    const first = earlier.get(later.case);
    if (!first) continue;
    const row = caseChange(first, later);
    counts[row.change]++;
    if (row.before !== row.after || row.new_reads.length > 0) cases.push(row);
  }
  const order = (a: CaseChange, b: CaseChange): number =>
    CHANGES.indexOf(a.change) - CHANGES.indexOf(b.change) || a.case.localeCompare(b.case, "en", { numeric: true });
  return { before, after, counts, cases: cases.sort(order) };
}

async function* sidesOf(ledger: Ledger, spec: AgentSpec, release: string): AsyncGenerator<Side> {
  for await (const evidence of readEvidence(ledger, { agent: spec.name, release })) {
    const { run, outcome, differences, leftOut } = assess(spec, evidence, spec.criteria.shadow ?? {}, Date.now());
    const reads = run.actions.filter(({ effect }) => effect === "read");
    const keyed = new Map(reads.map((read) => [short(digest(callKey(read))), read.tool]));
    if (!leftOut) yield { case: run.case, outcome, differences, reads: keyed };
  }
}

function caseChange(before: Side, after: Side): CaseChange {
  const change = changeOf(before.outcome, after.outcome);
  const added = [...after.reads].filter(([key]) => !before.reads.has(key)).map(([, tool]) => tool);
  return {
    case: after.case,
    change,
    before: before.outcome,
    after: after.outcome,
    differences: (change === "fixed" ? before : after).differences,
    new_reads: [...new Set(added)],
  };
}

function changeOf(before: Outcome, after: Outcome): OutcomeChange {
  if (before === "undecided" || after === "undecided") return "undecided";
  if (before === after) return "unchanged";
  if (after === "match") return "fixed";
  return before === "match" || after === "riskier" ? "broken" : "changed";
}
