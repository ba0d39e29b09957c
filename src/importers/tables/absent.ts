import { invalid, quoted } from "../input.ts";
import { refuseNearMiss } from "./join.ts";
import type { Mapping, Meaning } from "./mapping.ts";
import { fold, type TableRow } from "./table.ts";

/** The cases that have a run, and those of them that are not yet decided. */
export interface KnownCases {
  readonly withRuns: readonly string[];
  readonly undecided: readonly string[];
}

/** Rows for the undecided cases that a table lacks. They have no arguments, since any copied from the run would always match. */
export function absentRows(
  known: KnownCases,
  present: ReadonlySet<string>,
  meaning: Meaning,
  mapping: Mapping,
): TableRow[] {
  const caseColumn = fold(mapping.column("case"));
  const args = typeof meaning === "object" ? [...(meaning.args ?? [])] : [];
  const [needed] = args.find(([name, { optional }]) => !optional && fold(mapping.column(name)) !== caseColumn) ?? [];
  if (needed !== undefined) {
    const problem = `--absent: this tool needs \`${needed}\`, which a missing row cannot give`;
    throw invalid(problem, "take it from a table of the cases, with `--join`");
  }
  const absent = known.undecided.filter((id) => !present.has(id));
  refuseNearMiss([...present], absent);
  if (!known.withRuns.some((id) => present.has(id))) {
    const help = "import the runs first, and check that both use the same ids";
    throw invalid("--absent: no case in this table has a run, so every run would count as absent", help);
  }
  return absent.map((id) => ({ place: `--absent, for case ${quoted(id)}`, cells: new Map([[caseColumn, id]]) }));
}
