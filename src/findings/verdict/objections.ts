import type { Finding } from "../../base/words.ts";
import type { FieldComparison } from "../wording/formatter.ts";

/** Why a write is not confirmed: something shown to be wrong, or something that cannot be shown to be right. */
export type Objection =
  { readonly fault: string; readonly doubt?: undefined } | { readonly fault?: undefined; readonly doubt: string };

const REASONS_KEPT = 10;

export interface WriteJudgement {
  readonly finding: Finding;
  readonly reasons: readonly string[];
  readonly comparisons: readonly FieldComparison[];
}

/** Any fault gives `REFUTED`. Otherwise any doubt gives `UNCERTAIN`. */
export function weigh(
  objections: readonly Objection[],
  confirmation: readonly string[],
): Pick<WriteJudgement, "finding" | "reasons"> {
  const faults = objections.flatMap(({ fault }) => fault ?? []);
  const doubts = objections.flatMap(({ doubt }) => doubt ?? []);
  if (faults.length > 0) return { finding: "REFUTED", reasons: capped([...faults, ...doubts]) };
  if (objections.length > 0) return { finding: "UNCERTAIN", reasons: capped(doubts) };
  return { finding: "CONFIRMED", reasons: capped(confirmation) };
}

function capped(reasons: readonly string[]): string[] {
  const distinct = [...new Set(reasons)];
  const more = distinct.length - REASONS_KEPT;
  return more > 0 ? [...distinct.slice(0, REASONS_KEPT), `and ${more} more`] : distinct;
}
