import { short } from "../base/digest.ts";
import { asId } from "../base/id.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { chooseRelease } from "../rollout/releases.ts";
import { changeControl, refused } from "./control.ts";
import type { Demotion } from "./schemas.ts";

/** Lowers a release to a percent, or with no release named, every one that is above it. It needs no key. */
export function demote(
  ledger: Ledger,
  agent: string,
  { percent, release, by }: { readonly percent: number; readonly release?: string; readonly by: string },
): Promise<Demotion[]> {
  return changeControl(ledger, agent, function* (control) {
    const only = release === undefined ? undefined : chooseRelease(control.state, release).id;
    const above = [...control.state.grants.values()].filter(
      (grant) => grant.percent > percent && grant.release === (only ?? grant.release),
    );
    if (above.length === 0) {
      const subject = only ? `release ${short(only)} is not` : `no release of \`${agent}\` is`;
      throw refused(
        `${subject} above ${percent === 0 ? "shadow" : `${percent}%`}`,
        "only `shadowgate promote` raises a release",
      );
    }
    yield* control.append(above.map((grant) => ({ type: "demoted", release: grant.release, percent, by: asId(by) })));
    return above.map((grant) => ({ release: grant.release, from: grant.percent, to: percent }));
  });
}
