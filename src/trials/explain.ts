import { type Difference, describeCause } from "../evidence/compare/differences.ts";

/** Why a run is not a match, in one line that reads on from "the agent". */
export function explain(differences: readonly Difference[]): string {
  return differences
    .map((difference) => {
      const { kind, agent, person } = difference;
      const args = kind === "other_args" ? `: ${JSON.stringify(agent?.args)}, not ${JSON.stringify(person?.args)}` : "";
      return describeCause(difference) + args;
    })
    .join("; ");
}
