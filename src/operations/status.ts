import type { AgentSpec } from "../base/spec.ts";
import type { Effect, Stage } from "../base/words.ts";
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
import type { KillView, OwnerView, SignOffView } from "./schemas.ts";
import { killView, signOffView } from "./views.ts";

const KILLS_SHOWN = 20;

export interface Status {
  readonly agent: string;
  readonly ledger: string;
  /** Absent until the agent has a run. */
  readonly release?: string;
  readonly stage: Stage;
  /** The share of new cases that this release is signed for. */
  readonly percent: number;
  readonly sign_off?: SignOffView;
  /** Why this release's sign-off no longer holds. */
  readonly lapse?: string;
  /** Other releases that hold a sign-off. */
  readonly also_signed: readonly SignOffView[];
  readonly owners: readonly OwnerView[];
  /** The two locks, for each tool that acts. */
  readonly locks: readonly {
    readonly tool: string;
    readonly effect: Effect;
    readonly live_tools: boolean;
    readonly signed: boolean;
  }[];
  readonly withheld: readonly string[];
  readonly killed?: KillView;
  /** The latest kills and trips, newest first. */
  readonly kills: readonly KillView[];
  /** `unsettled` actions are still running, or are `unknown`. */
  readonly waiting: { readonly approvals: number; readonly hand_backs: number; readonly unsettled: number };
}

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
