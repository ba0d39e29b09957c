import type { Ledger } from "../ledger/ledger.ts";
import { countRuns } from "../ledger/queries/runs.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { changesBetween, type PartChange } from "../rollout/releases.ts";
import { iso, type SignOffView, signOffView } from "./views.ts";

export interface ReleaseView {
  readonly id: string;
  readonly at: string;
  readonly label?: string;
  readonly runs: number;
  readonly sign_off?: SignOffView;
  /** How it differs from the release recorded before it. The first has none. */
  readonly changes: readonly PartChange[];
}

/** An agent's releases, oldest first. */
export function listReleases(ledger: Ledger, agent: string): Promise<ReleaseView[]> {
  return ledger.read(function* () {
    const { releases, grants } = (yield* loadControl(ledger, agent)).state;
    const runs = new Map((yield* countRuns(agent)).map((count) => [count.release, count.runs]));
    return [...releases.values()].map(({ id, at, label, parts }, index, all) => {
      const grant = grants.get(id);
      const changes = changesBetween(all[index - 1]?.parts ?? parts, parts);
      return { id, at: iso(at), label, runs: runs.get(id) ?? 0, sign_off: grant && signOffView(grant), changes };
    });
  });
}
