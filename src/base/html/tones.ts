import type { Outcome } from "../words.ts";

/** What a colour means, in the reports and in the console alike. */
export type Tone = "good" | "bad" | "warn" | "info" | "quiet";

export const OUTCOME_TONES: Readonly<Record<Outcome, Tone>> = {
  match: "good",
  safer: "info",
  riskier: "bad",
  different: "warn",
  errored: "warn",
  undecided: "quiet",
};
