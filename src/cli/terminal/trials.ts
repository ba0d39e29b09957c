import { short } from "../../base/digest.ts";
import { counted } from "../../base/text.ts";
import { explain } from "../../trials/explain.ts";
import { CHANGES, type SideBySide } from "../../trials/side-by-side.ts";
import { table } from "./output.ts";

const ROWS_SHOWN = 20;

/** The first rows of a table, indented, with a blank line before them. */
export function firstRows(rows: readonly (readonly (string | number)[])[]): string[] {
  const more = rows.length > ROWS_SHOWN ? [`and ${rows.length - ROWS_SHOWN} more, which --json lists`] : [];
  return rows.length === 0 ? [] : ["", ...[...table(rows.slice(0, ROWS_SHOWN)), ...more].map((line) => `  ${line}`)];
}

export function sideBySideLines({ before, after, counts, cases }: SideBySide): string[] {
  const shared = CHANGES.reduce((sum, change) => sum + counts[change], 0);
  const totals = CHANGES.map((change) => `${counts[change]} ${change}`).join(", ");
  const rows = cases.map((row) => {
    const reads = row.new_reads.map((tool) => `made a new read with \`${tool}\``);
    const why = [explain(row.differences), ...reads].filter(Boolean).join("; ");
    return [row.change, row.case, `${row.before} -> ${row.after}`, row.change === "fixed" ? `before, it ${why}` : why];
  });
  return [
    `Release ${short(after)} beside ${short(before)}, on ${counted(shared, "case")}: ${totals}.`,
    ...firstRows(rows),
  ];
}
