import type { Html } from "../base/html/markup.ts";
import type { Outcome } from "../base/words.ts";
import type { Assessment } from "../evidence/assess.ts";
import { type Difference, describeCause } from "../evidence/compare/differences.ts";
import { type Group, Groups } from "./groups.ts";

/** In the order in which they are shown. */
export const DISAGREEMENTS = ["riskier", "different", "errored", "safer"] as const satisfies readonly Outcome[];

export type Disagreement = (typeof DISAGREEMENTS)[number];

const EXAMPLES_PER_CAUSE = 50;

/** Characters of examples for one outcome. Past it, each cause still gets its first example. */
const EXAMPLE_BUDGET = 400_000;

/** The runs of one outcome that share their leading difference. */
export interface Cause extends Group {
  readonly outcome: Disagreement;
  readonly cause: string;
  readonly description: string;
  readonly examples: Html[];
}

/** A cause, over every run that has it, leading or not. A safer run is no mistake. */
export interface Mistake extends Group {
  readonly cause: string;
  readonly description: string;
  /** The runs that it makes riskier. */
  riskier: number;
  /** In how many of the runs each argument differs. */
  readonly args: Groups<Group & { readonly name: string }>;
}

/** The shadow runs that did not match, by cause. Examples are kept rendered, so no large argument stays in memory. */
export class Disagreements {
  readonly mistakes = new Groups<Mistake>();
  readonly #render: (assessment: Assessment) => Html;
  readonly #outcomes = new Map<Outcome, { readonly causes: Groups<Cause>; spent: number }>(
    DISAGREEMENTS.map((outcome) => [outcome, { causes: new Groups(), spent: 0 }]),
  );

  constructor(render: (assessment: Assessment) => Html) {
    this.#render = render;
  }

  add(assessment: Assessment): void {
    const { run, differences, leftOut } = assessment;
    const outcome = DISAGREEMENTS.find((each) => each === assessment.outcome);
    const kept = this.#outcomes.get(assessment.outcome);
    if (!outcome || !kept || leftOut || run.mode === "live") return;
    if (outcome !== "safer") this.#addMistakes(differences);
    const [leading] = differences;
    const cause = leading?.cause ?? "erased";
    const group = kept.causes.add(cause, () => {
      const description = leading ? describeCause(leading) : "disagreed on a case that has since been erased";
      return { outcome, cause, description, count: 0, examples: [] };
    });
    if (!group) return;
    const { length } = group.examples;
    if (length > 0 && (length >= EXAMPLES_PER_CAUSE || kept.spent > EXAMPLE_BUDGET)) return;
    const example = this.#render(assessment);
    group.examples.push(example);
    kept.spent += String(example).length;
  }

  /** Riskier first, and within an outcome the most frequent first. */
  causes(): Cause[] {
    return [...this.#outcomes.values()].flatMap(({ causes }) => causes.largestFirst());
  }

  #addMistakes(differences: readonly Difference[]): void {
    const byCause = new Map<string, { first: Difference; args: Set<string> }>();
    for (const difference of differences) {
      const seen = byCause.get(difference.cause) ?? { first: difference, args: new Set<string>() };
      byCause.set(difference.cause, seen);
      for (const { path } of difference.fields) seen.args.add(path.split(".")[0] ?? path);
    }
    for (const [cause, { first, args }] of byCause) {
      const create = (): Mistake => ({
        cause,
        description: describeCause(first),
        count: 0,
        riskier: 0,
        args: new Groups(),
      });
      const mistake = this.mistakes.add(cause, create);
      // Riskier differences come first, so the first of a cause tells whether any is.
      if (mistake && first.riskier) mistake.riskier++;
      for (const name of args) mistake?.args.add(name, () => ({ name, count: 0 }));
    }
  }
}
