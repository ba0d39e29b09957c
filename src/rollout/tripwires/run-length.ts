// How long a tripwire runs before it trips, when each counted action is a hit with the chance `rate`, independently.

/** A level that rises by `up` on a hit and falls by `down` otherwise, never below 0. It trips at `alarm` or more. */
export interface Cusum {
  readonly up: number;
  readonly down: number;
  readonly alarm: number;
}

/** The longest window whose every history is followed. Longer ones are approximated. */
const EXACT_WINDOW = 12;

/** After this many windows' worth of actions, the chance of a trip no longer changes from one action to the next. */
const WINDOWS_TO_SETTLE = 30;
const NEGLIGIBLE = 1e-12;

/**
 * The exact mean number of actions to a CUSUM's first trip. A climb starts with a hit at level 0 and ends back there or
 * in a trip. Climbs are independent, so the answer is a climb's mean length over its chance of tripping.
 */
export function cusumRunLength({ up, down, alarm }: Cusum, rate: number): number {
  if (rate === 0) return Infinity;
  // The climb is followed hit by hit: `chances[i]` is the chance that the latest hit led to the level `top - i * down`.
  const chances = new Float64Array(Math.ceil((alarm + up) / down)).fill(1, 0, 1);
  let actions = 1 / rate;
  let tripped = 0;
  let climbing = 1;
  for (let top = up; climbing > tripped * NEGLIGIBLE && climbing > 1 / Number.MAX_VALUE; top += up) {
    let from = 0;
    for (; top >= alarm; top -= down) tripped += chances[from++] ?? 0;
    let visits = 0;
    let reached = 0;
    let at = 0;
    for (; top - at * down > 0; at++) {
      reached = reached * (1 - rate) + (chances[from + at] ?? 0);
      chances[at] = reached * rate;
      visits += reached;
    }
    chances.fill(0, at);
    actions += visits;
    climbing = visits * rate;
  }
  return actions / tripped;
}

/** The mean number of actions to a window's first trip: on a hit, once there are `window`, at a share over `above`. */
export function windowRunLength(window: number, above: number, rate: number): number {
  const { untripped, hazard } = survivalOf(window, above, rate);
  const last = untripped.at(-1) ?? 0;
  const rest = last === 0 ? 0 : last / hazard;
  return window + untripped.slice(0, -1).reduce((sum, chance) => sum + chance, 0) + rest;
}

/** The chance that a window has tripped within a number of actions. */
export function windowTripChance(window: number, above: number, rate: number, actions: number): number {
  if (actions < window) return 0;
  const { untripped, hazard } = survivalOf(window, above, rate);
  const known = Math.min(actions - window, untripped.length - 1);
  return 1 - (untripped[known] ?? 0) * (1 - hazard) ** (actions - window - known);
}

interface Survival {
  /** The chance of no trip yet: when the window first fills, one action later, and so on. */
  readonly untripped: readonly number[];
  /** From then on, the chance that the next action trips. */
  readonly hazard: number;
}

function survivalOf(window: number, above: number, rate: number): Survival {
  // The same division as in a live check, so that rounding cannot make the two disagree.
  let needed = 1;
  while (needed <= window && needed / window <= above) needed++;
  if (rate === 0 || needed > window) return { untripped: [1], hazard: 0 };
  if (rate === 1) return { untripped: [0], hazard: 1 };
  return window <= EXACT_WINDOW ? exactSurvival(window, needed, rate) : approximateSurvival(window, needed, rate);
}

/** Follows the chance of every history of the last `window - 1` actions, one bit for each. */
function exactSurvival(window: number, needed: number, rate: number): Survival {
  const histories = 2 ** (window - 1);
  const hits = new Uint8Array(histories);
  for (let history = 1; history < histories; history++) hits[history] = (hits[history >> 1] ?? 0) + (history & 1);
  let chances = Float64Array.from(hits, (count) => rate ** count * (1 - rate) ** (window - 1 - count));
  const untripped: number[] = [];
  let surviving = 1;
  let hazard = 0;
  while (untripped.length < WINDOWS_TO_SETTLE * window && surviving > NEGLIGIBLE) {
    const next = new Float64Array(histories);
    let tripped = 0;
    let survived = 0;
    for (let history = 0; history < histories; history++) {
      const chance = chances[history] ?? 0;
      const onHit = (hits[history] ?? 0) + 1 < needed ? chance * rate : 0;
      const afterMiss = (history << 1) & (histories - 1);
      const afterHit = ((history << 1) | 1) & (histories - 1);
      next[afterMiss] = (next[afterMiss] ?? 0) + chance * (1 - rate);
      next[afterHit] = (next[afterHit] ?? 0) + onHit;
      tripped += chance * rate - onHit;
      survived += chance * (1 - rate) + onHit;
    }
    [chances, hazard, surviving] = [next, tripped / surviving, survived];
    untripped.push(surviving);
  }
  return { untripped, hazard };
}

/**
 * The chances that no full window reaches `needed` within one window's length, and within two, are known exactly
 * (Naus's formula). Each later length is taken to be as risky as the second. This also counts a first window that is over
 * the share but ends in a miss, so where that is common it expects a trip too early.
 */
function approximateSurvival(window: number, needed: number, rate: number): Survival {
  let logChance = window * Math.log1p(-rate);
  let [below, shortfall, exactly, atLeast] = [0, 0, 0, 0];
  for (let count = 0; count <= window; count++) {
    const chance = Math.exp(logChance);
    if (count < needed) [below, shortfall] = [below + chance, shortfall + (needed - 1 - count) * chance];
    else atLeast += chance;
    if (count === needed) exactly = chance;
    logChance += Math.log(((window - count) * rate) / ((count + 1) * (1 - rate)));
  }
  if (below < NEGLIGIBLE) return { untripped: [0], hazard: 1 };
  const inSecondLength = Math.min(atLeast + (exactly * shortfall) / below, 1);
  return { untripped: [Math.min(below, 1)], hazard: -Math.expm1(Math.log1p(-inSecondLength) / window) };
}
