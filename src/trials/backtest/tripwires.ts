import type { Tripwire } from "../../base/spec.ts";
import { calibrate } from "../../rollout/tripwires/calibrate.ts";
import { type Counters, countersAfter, type History, NO_COUNTERS, tripsOf } from "../../rollout/tripwires/check.ts";
import type { Cusum } from "../../rollout/tripwires/run-length.ts";

/** A recorded action that the new policy would let through, and so a claim, had it been live. */
export interface WouldClaim {
  readonly action: string;
  readonly case: string;
  readonly at: number;
  /** Its run was imported with no time. */
  readonly undated?: boolean;
  readonly tool: string;
  readonly exposure?: number;
}

/** It is printed as JSON just as it is. */
export interface TripwireResult {
  readonly name: string;
  readonly trips: readonly { action: string; case: string; at: string; reason: string }[];
  /** Why it could not be tried. */
  readonly note?: string;
}

const RELEASE = "backtest";

/**
 * Where one tripwire would have fired, had every action been live. Each is tried alone, so that none hides another.
 * After a trip the action is left out and the agent is resumed at once. `refutedAt` has the times of refuted writes.
 */
export function tryTripwire(
  tripwire: Tripwire,
  claims: readonly WouldClaim[],
  refutedAt: readonly number[],
): TripwireResult {
  const { name } = tripwire;
  if (tripwire.kind === "total" && claims.some(({ undated, tool }) => undated && tripwire.tools.includes(tool))) {
    return { name, trips: [], note: "not tried, since some runs were imported without `at`" };
  }
  const detectors = detectorsFor(tripwire, claims);
  if (!detectors) return { name, trips: [], note: "these runs are too few, or too alike, to calibrate it" };

  const past = new Past(tripwire, refutedAt);
  const trips = claims.flatMap((claim) => {
    const candidate = { release: RELEASE, tool: claim.tool, exposure: claim.exposure, detectors };
    const history = past.historyAt(claim.at);
    const tally = countersAfter([tripwire], history.tally, candidate);
    const [trip] = tripsOf([tripwire], history, candidate, tally);
    if (trip) past.resume();
    else past.add(claim, tally);
    const { action, at } = claim;
    return trip ? [{ action, case: claim.case, at: new Date(at).toISOString(), reason: trip.reason }] : [];
  });
  return { name, trips };
}

function detectorsFor(tripwire: Tripwire, claims: readonly WouldClaim[]): Record<string, Cusum> | undefined {
  if (tripwire.kind !== "drift") return {};
  const count = (tools: readonly string[]): number => claims.filter(({ tool }) => tools.includes(tool)).length;
  const detector = calibrate({ hits: count(tripwire.tools), actions: count(tripwire.among) }, tripwire.falseAlarmEvery);
  return detector && { [tripwire.name]: detector };
}

/** What the ledger's claims would have told one tripwire, kept in memory. Time only moves forward. */
class Past {
  readonly #tripwire: Tripwire;
  readonly #refutedAt: readonly number[];
  readonly #tallies: { readonly at: number; readonly tally: Counters }[] = [];
  #tally = NO_COUNTERS;
  #recent: readonly string[] = [];
  /** How many tallies are older than the period. */
  #expired = 0;
  #refuted = 0;
  #refutedAtResume = 0;

  constructor(tripwire: Tripwire, refutedAt: readonly number[]) {
    this.#tripwire = tripwire;
    this.#refutedAt = refutedAt;
  }

  historyAt(at: number): History {
    const { name } = this.#tripwire;
    const start = at - (this.#tripwire.kind === "total" ? this.#tripwire.per : 0);
    while ((this.#tallies[this.#expired]?.at ?? Number.POSITIVE_INFINITY) <= start) this.#expired++;
    while ((this.#refutedAt[this.#refuted] ?? Number.POSITIVE_INFINITY) < at) this.#refuted++;
    return {
      tally: this.#tally,
      recent: new Map([[name, this.#recent]]),
      before: new Map([[name, this.#tallies[this.#expired - 1]?.tally ?? NO_COUNTERS]]),
      refuted: this.#refuted - this.#refutedAtResume,
    };
  }

  add({ at, tool }: WouldClaim, tally: Counters): void {
    const tripwire = this.#tripwire;
    this.#tally = tally;
    if (tripwire.kind === "total") this.#tallies.push({ at, tally });
    if (tripwire.kind === "window" && tripwire.among.includes(tool)) {
      this.#recent = [tool, ...this.#recent].slice(0, tripwire.window - 1);
    }
  }

  /** Everything starts again, except totals. */
  resume(): void {
    this.#tally = { ...this.#tally, levels: {} };
    this.#recent = [];
    this.#refutedAtResume = this.#refuted;
  }
}
