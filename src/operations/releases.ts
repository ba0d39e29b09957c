import type { Ledger } from "../ledger/ledger.ts";
import { countRuns } from "../ledger/queries/runs.ts";
import { loadControl } from "../ledger/streams/control.ts";
import type { Control } from "../rollout/control.ts";
import { changesBetween } from "../rollout/releases.ts";
import type { ReleaseView } from "./schemas.ts";
import { iso, signOffView } from "./views.ts";

/** An agent's releases, oldest first. */
export function releasesOf({ releases, grants }: Control): Omit<ReleaseView, "runs">[] {
  return [...releases.values()].map(({ id, at, label, parts }, index, all) => {
    const grant = grants.get(id);
    const changes = changesBetween(all[index - 1]?.parts ?? parts, parts);
    return { id, at: iso(at), label, sign_off: grant && signOffView(grant), changes };
  });
}

/** The same, with their runs counted. */
export function listReleases(ledger: Ledger, agent: string): Promise<ReleaseView[]> {
  return ledger.read(function* () {
    const control = (yield* loadControl(ledger, agent)).state;
    const runs = new Map((yield* countRuns(agent)).map((count) => [count.release, count.runs]));
    return releasesOf(control).map((release) => ({ ...release, runs: runs.get(release.id) ?? 0 }));
  });
}
