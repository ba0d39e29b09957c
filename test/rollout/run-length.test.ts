import { describe, expect, it } from "vitest";
import { upperBound } from "../../src/base/binomial.ts";
import { calibrate } from "../../src/rollout/tripwires/calibrate.ts";
import { cusumRunLength, windowRunLength, windowTripChance } from "../../src/rollout/tripwires/run-length.ts";

/** A seeded xorshift source of hits. */
function hitsAt(rate) {
  let state = 20_260_101;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32 < rate;
  };
}

function mean(times, draw) {
  let sum = 0;
  for (let time = 0; time < times; time++) sum += draw();
  return sum / times;
}

/** How many of some actions trip a CUSUM that is reset after each trip. */
function cusumTrips({ up, down, alarm }, isHit, actions) {
  let [level, trips] = [0, 0];
  for (let action = 0; action < actions; action++) {
    level = Math.max(0, level + (isHit() ? up : -down));
    if (level >= alarm) [level, trips] = [0, trips + 1];
  }
  return trips;
}

function windowRun(window, above, isHit) {
  const seen = [];
  for (let hits = 0; ; ) {
    seen.push(isHit() ? 1 : 0);
    hits += seen.at(-1) - (seen.at(-window - 1) ?? 0);
    if (seen.at(-1) === 1 && seen.length >= window && hits / window > above) return seen.length;
  }
}

/** The slow, obvious model of 8 above 0.8 at a rate of a half: the chance of no trip after each number of actions. */
function untrippedOfEight(canTrip) {
  let histories = new Map([["", 1]]);
  const untripped = [1];
  while (untripped.at(-1) > 1e-9) {
    const next = new Map();
    for (const [history, chance] of histories) {
      for (const window of [`${history}0`, `${history}1`]) {
        if (window.length === 8 && window.replaceAll("0", "").length / 8 > 0.8 && canTrip(window)) continue;
        next.set(window.slice(-7), (next.get(window.slice(-7)) ?? 0) + chance / 2);
      }
    }
    histories = next;
    untripped.push([...next.values()].reduce((sum, chance) => sum + chance));
  }
  return {
    runLength: untripped.reduce((sum, chance) => sum + chance),
    tripChance: (actions) => 1 - untripped[actions],
  };
}

describe("a CUSUM's run length", () => {
  it.each([
    [{ up: 1, down: 2, alarm: 11 }, 0.5, 1192],
    [{ up: 1, down: 2, alarm: 11 }, 0.8, 23.779],
    [{ up: 10, down: 1, alarm: 34 }, 0.05, 1068.705],
    [{ up: 10, down: 1, alarm: 34 }, 0.15, 44.62],
    [{ up: 2, down: 5, alarm: 11 }, 1, 6],
    [{ up: 9, down: 2, alarm: 4 }, 0.25, 4],
    [{ up: 1, down: 2, alarm: 11 }, 0, Infinity],
  ])("for %j at %d is %d", (cusum, rate, actions) => {
    expect(cusumRunLength(cusum, rate)).toBeCloseTo(actions, 3);
  });

  it("agrees with a simulation when neither step is 1", () => {
    const cusum = { up: 9, down: 20, alarm: 60 };
    const simulated = 1e6 / cusumTrips(cusum, hitsAt(0.55), 1e6);
    expect(cusumRunLength(cusum, 0.55) / simulated).toBeCloseTo(1, 1);
  });
});

describe("a window of 8 above 0.8", () => {
  it("has the textbook values at a rate of a half, were any action able to trip it", () => {
    const { runLength, tripChance } = untrippedOfEight(() => true);
    expect(tripChance(8)).toBe(9 / 256);
    expect(tripChance(17)).toBeCloseTo(0.144318, 6);
    expect(tripChance(100)).toBeCloseTo(0.716793, 6);
    expect(runLength).toBeCloseTo(80.894, 3);
  });

  it("runs a little longer, because only a hit trips it", () => {
    const { runLength, tripChance } = untrippedOfEight((window) => window.endsWith("1"));
    expect(windowRunLength(8, 0.8, 0.5)).toBeCloseTo(runLength, 5);
    expect(runLength).toBeCloseTo(81.056, 3);
    for (const actions of [0, 7, 8, 17, 100, 1000]) {
      expect(windowTripChance(8, 0.8, 0.5, actions)).toBeCloseTo(tripChance(actions), 10);
    }
  });

  it("needs 118,715 actions to see a rate of 0.05 triple", () => {
    expect(Math.round(windowRunLength(8, 0.8, 0.15))).toBe(118_715);
  });
});

describe("a window", () => {
  it("trips only strictly above its share", () => {
    expect(windowTripChance(10, 0.7, 0.5, 10)).toBeCloseTo((1 + 9 + 36) / 1024, 12);
  });

  it.each([8, 10_000])("of %i trips as soon as it fills when all are hits, and never when none are", (window) => {
    expect([windowRunLength(window, 0.8, 1), windowRunLength(window, 0.8, 0)]).toEqual([window, Infinity]);
    expect([windowTripChance(window, 0.8, 1, window), windowTripChance(window, 0.8, 0, 1e9)]).toEqual([1, 0]);
  });

  it.each([
    [13, 0.8, 0.5],
    [20, 0.1, 0.02],
    [20, 0.95, 0.8],
    [50, 0.6, 0.5],
    [100, 0.6, 0.5],
    [500, 0.53, 0.5],
  ])("of %i above %d at %d is approximated to within a tenth", (window, above, rate) => {
    const isHit = hitsAt(rate);
    const simulated = mean(3000, () => windowRun(window, above, isHit));
    expect(Math.abs(windowRunLength(window, above, rate) / simulated - 1)).toBeLessThan(0.1);
  });
});

describe("a calibrated tripwire", () => {
  it.each([
    [7, 20, 1000],
    [0, 20, 1000],
    [19, 20, 1000],
    [500, 1000, 1e6],
    [0, 30_000, 1e6],
    [80, 1e6, 1e6],
  ])("from %i of %i has the lowest alarm that lasts %i actions at the upper bound", (hits, actions, budget) => {
    const cusum = calibrate({ hits, actions }, budget);
    const rate = upperBound(hits, actions, 0.95);
    expect(Object.values(cusum).every((value) => Number.isInteger(value) && value > 0)).toBe(true);
    expect(cusumRunLength(cusum, rate)).toBeGreaterThanOrEqual(budget);
    expect(cusumRunLength({ ...cusum, alarm: cusum.alarm - 1 }, rate)).toBeLessThan(budget);
  });

  it.each([
    [0.5, 20],
    [0.05, 20],
    [0.5, 500],
    [0.05, 500],
  ])("keeps its budget in simulation at a true rate of %d, from baselines of %i cases", (rate, actions) => {
    const isHit = hitsAt(rate);
    const trips = mean(200, () => {
      const hits = Array.from({ length: actions }, isHit).filter(Boolean).length;
      return cusumTrips(calibrate({ hits, actions }, 1000), isHit, 20_000);
    });
    expect(20_000 / trips).toBeGreaterThan(1000);
  });

  it("keeps its budget from an unlucky 7 of 20, where trusting that rate would not", () => {
    const tripsFrom = (baseline) => cusumTrips(calibrate(baseline, 1000), hitsAt(0.5), 1e6);
    expect(tripsFrom({ hits: 7, actions: 20 })).toBeLessThan(1000);
    expect(tripsFrom({ hits: 350_000, actions: 1e6 })).toBeGreaterThan(5000);
  });

  it("sees an agent that starts refunding everything within 20 actions", () => {
    expect(cusumRunLength(calibrate({ hits: 10, actions: 20 }, 1000), 1)).toBe(20);
  });

  it("does not exist without a baseline, or when every action was a hit", () => {
    expect(calibrate({ hits: 0, actions: 0 }, 1000)).toBeUndefined();
    expect(calibrate({ hits: 20, actions: 20 }, 1000)).toBeUndefined();
  });
});
