import type { AgentSpec } from "../base/spec.ts";
import { sweep } from "../gate/run/hand-back.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { countAwaiting } from "../ledger/queries/actions.ts";
import { countQueued } from "../ledger/queries/runs.ts";
import { now } from "../ledger/stores/store.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { authorityOf, effectOf } from "../rollout/authority.ts";
import { chooseRelease } from "../rollout/releases.ts";
import { ownersOf } from "./owners.ts";
import { withheldTools } from "./reclassify.ts";
import type { Status } from "./schemas.ts";
import { killView, limitView, signOffView } from "./views.ts";

const KILLS_SHOWN = 20;

export async function statusOf(ledger: Ledger, spec: AgentSpec, wanted?: string): Promise<Status> {
  await sweep(ledger, spec.name);
  return ledger.read(function* () {
    const control = (yield* loadControl(ledger, spec.name)).state;
    const release = control.releases.size > 0 || wanted !== undefined ? chooseRelease(control, wanted).id : undefined;
    const { stage, grant, lapse } = authorityOf({ spec, control, release: release ?? "", now: yield* now() });
    const locks = [...spec.tools.keys()].flatMap((tool) => {
      const effect = effectOf({ spec, control }, tool);
      const signed = grant?.tools.includes(tool) ?? false;
      return effect === "read" ? [] : [{ tool, effect, live_tools: spec.liveTools.includes(tool), signed }];
    });
    return {
      agent: spec.name,
      ledger: ledger.location,
      release,
      stage,
      percent: grant?.percent ?? 0,
      sign_off: grant && signOffView(grant),
      lapse,
      also_signed: [...control.grants.values()].filter((other) => other.release !== release).map(signOffView),
      owners: ownersOf(control),
      locks,
      withheld: withheldTools(spec, control),
      limits: spec.limits.map(limitView),
      killed: control.kill && killView(control.kill),
      kills: control.kills.slice(-KILLS_SHOWN).reverse().map(killView),
      waiting: {
        approvals: yield* countAwaiting(spec.name, "approval"),
        hand_backs: yield* countQueued(spec.name),
        unsettled: yield* countAwaiting(spec.name, "ending"),
      },
    };
  });
}
