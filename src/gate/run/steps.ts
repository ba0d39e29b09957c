import { casesAccess } from "../../ledger/access.ts";
import type { Head } from "../../ledger/log/chain.ts";
import { afterFirst, inLockstep } from "../../ledger/log/lockstep.ts";
import { readHeads } from "../../ledger/log/stream.ts";
import { LedgerMeters } from "../../ledger/queries/charges.ts";
import { type ClaimRequest, Claims } from "../../ledger/queries/claims.ts";
import { now, together, type Work } from "../../ledger/stores/store.ts";
import type { RunStream } from "../../ledger/streams/run.ts";
import type { ReleaseState } from "../../rollout/authority.ts";
import type { Deployment } from "../deployment.ts";

/** One step of a case: an opening, a call, an ending or a finish. */
export interface CaseStep<T> {
  readonly deployment: Deployment;
  readonly case: string;
  /** It is synced to disk before its result is given. */
  readonly durable: boolean;
  /** Its run, which is brought up to date before `work` begins. Without one, `work` must begin with a query. */
  readonly run?: RunStream;
  /** Set where it may make a claim, which takes the agent's lock. */
  readonly claim?: ClaimRequest;
  /** It may charge a meter, which takes the agent's lock too. */
  readonly isMetered?: boolean;
  work(shared: SharedState): Work<T>;
}

/** What the steps of one transaction have in common. Each sees what those before it have changed. */
export class SharedState {
  /** Loaded if any step may make a claim. */
  claims: Claims | undefined;
  readonly meters = new LedgerMeters();
  #now = 0;
  #heads = new Map<string, Head>();
  readonly #deployment: Deployment;

  constructor(deployment: Deployment) {
    this.#deployment = deployment;
  }

  get releaseState(): ReleaseState {
    const { spec, release, control } = this.#deployment;
    return { spec, release: release.id, control: control.state, now: this.#now };
  }

  *load(steps: readonly CaseStep<unknown>[]): Work<void> {
    const { control } = this.#deployment;
    const heads = readHeads([control, ...steps.flatMap(({ run }) => run ?? [])]);
    const requests = steps.flatMap(({ claim }) => claim ?? []);
    const before = control.head;
    if (requests.length === 0) this.#heads = yield* heads;
    else [this.#heads, this.claims] = yield* together(heads, this.#loadClaims(requests));
    yield* control.catchUp(this.#heads.get(control.name));
    // Claims are read beside the heads, on the authority as it last stood. If that has changed, they are read again.
    if (this.claims && control.head !== before) this.claims = yield* this.#loadClaims(requests);
    this.#now = yield* now();
  }

  *take<T>(step: CaseStep<T>): Work<T> {
    if (step.run) {
      yield* afterFirst();
      yield* step.run.catchUp(this.#heads.get(step.run.name));
    }
    return yield* step.work(this);
  }

  #loadClaims(requests: readonly ClaimRequest[]): Work<Claims> {
    const { spec, control, release } = this.#deployment;
    const { epoch, resumedAt, grants } = control.state;
    const refutedSince = Math.max(resumedAt, grants.get(release.id)?.liveAt ?? 0);
    return Claims.load({ agent: spec.name, tripwires: spec.tripwires, requests, epoch, refutedSince });
  }
}

/** Rolls a transaction back, since a step that has thrown may have written half of its work. */
class StepsFailed<T> extends Error {
  results: readonly PromiseSettledResult<T>[] = [];
}

/**
 * Takes steps of different cases, all of one release and config, in one transaction: lock, load, decide, append. A step
 * that throws fails alone, and the others are taken again without it. If the ledger fails, they all do.
 */
export async function commitSteps<T>(steps: readonly CaseStep<T>[]): Promise<readonly PromiseSettledResult<T>[]> {
  const [first] = steps;
  if (!first) return [];
  const { deployment } = first;
  const access = casesAccess(
    deployment.spec.name,
    steps.map((step) => step.case),
    {
      durable: steps.some((step) => step.durable),
      claims: steps.some((step) => step.claim || step.isMetered),
    },
  );
  try {
    return await deployment.ledger.transact(access, function* () {
      const shared = new SharedState(deployment);
      const results = yield* inLockstep(
        shared.load(steps),
        steps.map((step) => shared.take(step)),
      );
      if (results.every(({ status }) => status === "fulfilled")) return results;
      throw Object.assign(new StepsFailed(), { results });
    });
  } catch (reason) {
    if (!(reason instanceof StepsFailed)) return steps.map(() => ({ status: "rejected", reason }));
    const { results } = reason as StepsFailed<T>;
    const again = [...(await commitSteps(steps.filter((_, index) => results[index]?.status === "fulfilled")))];
    return results.map((result) => (result.status === "rejected" ? result : (again.shift() ?? result)));
  }
}
