import { movedPaths } from "../compare/records.ts";
import { isPosition, kindOfChange, type RecordChange, type RecordRef } from "../records.ts";

const NAMES_SHOWN = 8;

const PAST = { insert: "inserted", update: "updated", delete: "deleted" } as const;

/** Names as a message lists them. */
export function listed(names: readonly string[]): string {
  const shown = names.slice(0, NAMES_SHOWN).map((name) => `\`${name.slice(0, 80)}\``);
  return shown.join(", ") + (names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "");
}

export function uncheckedDoubts(paths: readonly string[]): string[] {
  return paths.length > 0 ? [`the contract neither checks ${listed(paths)} nor lists it as \`unchecked\``] : [];
}

/** Names a record. Only a numeric key or a FHIR id is shown, since any other key could be personal data or a token. */
export function nameOf({ table, id, identity, isRedacted }: RecordRef): string {
  if (!identity) return isPosition(id) ? `a row of \`${table}\`` : `\`${table}/${id}\``;
  return !isRedacted && /^\[\d+\]$/.test(id) ? `row ${id.slice(1, -1)} of \`${table}\`` : `a row of \`${table}\``;
}

export function describeChange(change: RecordChange): string {
  const { before, after } = change;
  const moved = before && after ? [...new Set(movedPaths(before, after).map(([name = ""]) => name))] : [];
  return `${nameOf(change)} was ${PAST[kindOfChange(change)]}${moved.length > 0 ? ` (${listed(moved)})` : ""}`;
}
