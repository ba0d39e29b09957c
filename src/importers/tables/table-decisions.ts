import type { DecidedAction } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { suggest } from "../../base/suggest.ts";
import type { RecordedDecision } from "../../gate/recorded.ts";
import { at, type Input, invalid, quoted, some } from "../input.ts";
import { type Joined, join, refuseNearMiss } from "./join.ts";
import { Mapping, type MappingOptions, type Meaning } from "./mapping.ts";
import { fold, type Row, readTable } from "./table.ts";

export interface TableOptions extends MappingOptions {
  /** The tool of every row, for a table with no column of tools. */
  readonly tool?: string;
  readonly sheet?: readonly string[];
  /** A second table, with one row for each case. */
  readonly join?: string;
  readonly joinSheet?: readonly string[];
  /** The column that joins them, as each names it. */
  readonly on?: readonly [string, string];
  /** What people did on a case that has no row. */
  readonly absent?: string;
}

export type SourcelessDecision = Omit<RecordedDecision, "source">;

interface Loaded extends Joined {
  readonly columns: ReadonlyMap<string, string>;
}

/**
 * The decisions in a table with one row for each action. Without a second table, the cases that could be absent
 * from it are those of `undecided`.
 */
export async function tableDecisions(
  input: Input & TableOptions,
  spec: AgentSpec,
  undecided: readonly string[],
): Promise<SourcelessDecision[]> {
  const mapping = new Mapping(spec, input);
  const fixed = input.tool === undefined ? undefined : mapping.meaning("--tool", input.tool);
  const ifAbsent = input.absent === undefined ? undefined : mapping.meaning("--absent", input.absent);
  const loaded = await load(input, mapping);
  checkColumns(input, mapping, loaded);

  const decisions = new Map<string, SourcelessDecision & { actions: DecidedAction[] }>();
  const seen = new Set<string>();
  const take = (row: Row, meaningOf: (row: Row) => Meaning): void =>
    at(row.place, () => {
      const id = mapping.caseOf(row);
      const meaning = meaningOf(row);
      seen.add(id);
      if (meaning === "skip") return;
      const decision = decisions.get(id) ?? { place: row.place, case: id, actions: [] };
      decisions.set(id, decision);
      if (meaning !== "none") decision.actions.push({ tool: meaning.name, args: mapping.argumentsOf(row, meaning) });
    });
  const namesTool = (row: Row): boolean => row.cells.get(fold(mapping.column("tool"))) !== undefined;
  const presentMeaning = (row: Row): Meaning => {
    const meaning = fixed && !namesTool(row) ? fixed : mapping.meaningOf(row);
    if (!fixed || meaning === fixed || meaning === "skip") return meaning;
    const name = meaning === "none" ? meaning : meaning.name;
    throw invalid(
      `this row stands for \`${name}\`, which \`--tool\` would overrule`,
      "correct the row, or leave out `--tool`",
    );
  };
  const absentMeaning = (row: Row): Meaning => {
    if (namesTool(row)) return mapping.meaningOf(row);
    if (ifAbsent) return ifAbsent;
    const help = "say what that means with `--absent TOOL`, `--absent none` (people did nothing) or `--absent skip`";
    throw invalid(`this case has no row in ${input.file}`, help);
  };

  for (const row of loaded.rows) take(row, () => presentMeaning(row));
  const withRows = new Set(seen);
  const absent =
    input.join === undefined && ifAbsent ? absentRows(undecided, withRows, ifAbsent, mapping) : loaded.absent;
  for (const row of absent) if (!withRows.has(at(row.place, () => mapping.caseOf(row)))) take(row, absentMeaning);
  if (seen.size === 0) throw invalid("has a header, but no rows", undefined, input.file);
  return [...decisions.values()];
}

/** Rows for the cases that a table lacks. They hold the case alone: an argument taken from the agent would always agree. */
function absentRows(cases: readonly string[], present: ReadonlySet<string>, meaning: Meaning, mapping: Mapping): Row[] {
  const caseColumn = fold(mapping.column("case"));
  for (const [name, { optional }] of (typeof meaning === "object" && meaning.args) || []) {
    if (optional || fold(mapping.column(name)) === caseColumn) continue;
    throw invalid(
      `--absent: this tool needs \`${name}\`, which a missing row cannot give`,
      "take it from a table of the cases, with `--join`",
    );
  }
  const absent = cases.filter((id) => !present.has(id));
  refuseNearMiss([...present], absent);
  return absent.map((id) => ({ place: `--absent, for case ${quoted(id)}`, cells: new Map([[caseColumn, id]]) }));
}

async function load(input: Input & TableOptions, mapping: Mapping): Promise<Loaded> {
  const caseColumn = mapping.column("case");
  const [key, joinKey] = input.on ?? [caseColumn, caseColumn];
  const flag = input.join === undefined ? '--column "case=HEADER"' : '--on "HEADER=HEADER"';
  const wanted = [...mapping.columns, key, joinKey];
  const sheets = { names: input.sheet ?? [], flag: "--sheet" };
  const table = await readTable(input, { key: { column: key, flag }, wanted, sheets });
  if (input.join === undefined) return { ...table, absent: [] };

  const cases = await readTable(
    { ...input, file: input.join },
    { key: { column: joinKey, flag }, wanted, sheets: { names: input.joinSheet ?? [], flag: "--join-sheet" } },
  );
  if (!cases.columns.has(fold(caseColumn))) {
    const help = 'the file after `--join` lists the cases; name their column with `--column "case=HEADER"`';
    throw invalid(`has no column ${quoted(caseColumn)}`, help, input.join);
  }
  const columns = new Map([...table.columns, ...cases.columns]);
  return { ...join({ table, key }, { table: cases, key: joinKey }, caseColumn, mapping.columns, input.warn), columns };
}

function checkColumns(input: Input & TableOptions, mapping: Mapping, { columns }: Loaded): void {
  for (const [, column] of input.column ?? []) {
    if (!columns.has(fold(column))) {
      throw invalid(`has no column ${quoted(column)}`, suggest(column, columns.values()), input.file);
    }
  }
  const toolColumn = fold(mapping.column("tool"));
  if (input.tool === undefined && !columns.has(toolColumn)) {
    const help = 'name it with `--column "tool=HEADER"`, or give the tool of every row with `--tool`';
    throw invalid(`has no column \`tool\`, only ${some([...columns.values()], 12)}`, help, input.file);
  }
  const read = new Set([...mapping.columns, ...(input.on ?? [])].map(fold));
  const unread = [...columns].flatMap(([name, written]) => (read.has(name) ? [] : [written]));
  if (unread.length > 0) input.warn(`these columns are no tool's argument, and are not read: ${some(unread)}`);
}
