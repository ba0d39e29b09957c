import { at } from "../../base/errors.ts";
import type { DecidedAction } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { suggest } from "../../base/suggest.ts";
import type { RecordedDecision } from "../../gate/record/import.ts";
import { type Input, invalid, quoted, some } from "../input.ts";
import { absentRows, type KnownCases } from "./absent.ts";
import { type Joined, join } from "./join.ts";
import { Mapping, type MappingOptions, type Meaning } from "./mapping.ts";
import { fold, readTable, type TableRow } from "./table.ts";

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

/** The decisions in a table with one row for each action. Without a second table, `absent` applies to the `known` cases. */
export async function tableDecisions(
  input: Input & TableOptions,
  spec: AgentSpec,
  known: KnownCases,
): Promise<SourcelessDecision[]> {
  const mapping = new Mapping(spec, input);
  const fixed = input.tool === undefined ? undefined : mapping.meaning("--tool", input.tool);
  const ifAbsent = input.absent === undefined ? undefined : mapping.meaning("--absent", input.absent);
  const loaded = await load(input, mapping);
  checkColumns(input, mapping, loaded);
  if (loaded.rows.length + loaded.absent.length === 0)
    throw invalid("has a header, but no rows", undefined, input.file);

  const caseOf = (row: TableRow): string => at(row.place, () => mapping.caseOf(row));
  const present = new Set(loaded.rows.map(caseOf));
  const absent = input.join === undefined && ifAbsent ? absentRows(known, present, ifAbsent, mapping) : loaded.absent;
  const decisions = new Map<string, SourcelessDecision & { actions: DecidedAction[] }>();
  function take(row: TableRow, meaning: Meaning): void {
    if (meaning === "skip") return;
    const id = mapping.caseOf(row);
    const decision = decisions.get(id) ?? { place: row.place, case: id, actions: [] };
    decisions.set(id, decision);
    if (meaning !== "none") decision.actions.push({ tool: meaning.name, args: mapping.argumentsOf(row, meaning) });
  }
  for (const row of loaded.rows) at(row.place, () => take(row, meaningOfPresent(row, mapping, fixed)));
  for (const row of absent) {
    if (!present.has(caseOf(row))) at(row.place, () => take(row, meaningOfAbsent(row, mapping, ifAbsent, input.file)));
  }
  return [...decisions.values()];
}

function meaningOfPresent(row: TableRow, mapping: Mapping, fixed: Meaning | undefined): Meaning {
  const meaning = fixed && !mapping.namesTool(row) ? fixed : mapping.meaningOf(row);
  if (!fixed || meaning === fixed || meaning === "skip") return meaning;
  const problem = `this row stands for \`${meaning === "none" ? meaning : meaning.name}\`, which \`--tool\` would overrule`;
  throw invalid(problem, "correct the row, or leave out `--tool`");
}

function meaningOfAbsent(row: TableRow, mapping: Mapping, ifAbsent: Meaning | undefined, file: string): Meaning {
  if (mapping.namesTool(row)) return mapping.meaningOf(row);
  if (ifAbsent) return ifAbsent;
  const help = "say what that means with `--absent TOOL`, `--absent none` (people did nothing) or `--absent skip`";
  throw invalid(`this case has no row in ${file}`, help);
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
