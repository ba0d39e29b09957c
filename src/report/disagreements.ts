import type { Html } from "../base/html.ts";
import type { Outcome } from "../base/words.ts";
import type { Assessment } from "../evidence/assess.ts";
import { type Difference, describeCause } from "../evidence/differences.ts";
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
  /** In how many of the runs each argument differs. */
  readonly args: Groups<Group & { readonly name: string }>;
  readonly examples: Html[];
}

/** The shadow runs that did not match, by cause. Examples are kept rendered, so no large argument stays in memory. */
export class Disagreements {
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
    const [leading] = differences;
    const cause = leading?.cause ?? "erased";
    const group = kept.causes.add(cause, () => {
      const description = leading ? describeCause(leading) : "disagreed on a case that has since been erased";
      return { outcome, cause, description, count: 0, args: new Groups(), examples: [] };
    });
    if (!group) return;
    for (const name of differingArguments(differences, cause)) group.args.add(name, () => ({ name, count: 0 }));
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
}

function differingArguments(differences: readonly Difference[], cause: string): Set<string> {
  const fields = differences.flatMap((difference) => (difference.cause === cause ? difference.fields : []));
  return new Set(fields.map(({ path }) => path.split(".")[0] ?? path));
}
