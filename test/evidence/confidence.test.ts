import fc from "fast-check";
import { expect, it } from "vitest";
import { lowerBound } from "../../src/base/binomial.ts";
import { anytimeLowerBound, casesNeeded } from "../../src/evidence/criteria/confidence.ts";

const [CASES, AGENTS] = [1000, 4000];

/** For each number of cases, the fewest matches with which a bound meets the bar. */
function thresholds(bound, bar) {
  let matches = 0;
  return Array.from({ length: CASES }, (_, at) => {
    while (matches <= at + 1 && bound(matches, at + 1, 0.95) < bar) matches++;
    return matches;
  });
}

/** The share of seeded agents, each matching at `rate`, that ever pass when checked after every case. */
function everPass(needed, rate) {
  let state = 20_260_101;
  const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  const passes = () => {
    let matches = 0;
    return needed.some((threshold) => (matches += Number(random() < rate)) >= threshold);
  };
  return Array.from({ length: AGENTS }, passes).filter(Boolean).length / AGENTS;
}

it.each([0.5, 0.8, 0.95])("passes at most 1 in 20 agents exactly at a bar of %d, checked after each case", (bar) => {
  expect(everPass(thresholds(anytimeLowerBound, bar), bar)).toBeLessThanOrEqual(0.05);
});

it("is needed: the ordinary bound, checked as often, passes more than a quarter of them", () => {
  expect(everPass(thresholds(lowerBound, 0.8), 0.8)).toBeGreaterThan(0.25);
});

it("passes an agent that is clearly above the bar", () => {
  expect(everPass(thresholds(anytimeLowerBound, 0.8), 0.9)).toBeGreaterThan(0.99);
});

it("is never above the ordinary bound, and closes in on the rate", () => {
  const property = fc.property(fc.nat(5000), fc.nat(5000), (matches, misses) => {
    const trials = matches + misses;
    expect(anytimeLowerBound(matches, trials, 0.95)).toBeLessThanOrEqual(lowerBound(matches, trials, 0.95));
  });
  fc.assert(property);
  expect(anytimeLowerBound(900_000, 1_000_000, 0.95)).toBeCloseTo(0.8988, 3);
  expect(anytimeLowerBound(0, 0, 0.95)).toBe(0);
});

it("says how many cases it takes, and that none is enough at or below the bar", () => {
  expect(casesNeeded(0.8, 1, 0.95)).toBe(20);
  expect(anytimeLowerBound(19, 19, 0.95)).toBeLessThan(0.8);
  expect(anytimeLowerBound(20, 20, 0.95)).toBeGreaterThan(0.8);
  expect([casesNeeded(0.8, 0.8, 0.95), casesNeeded(1, 1, 0.95)]).toEqual([undefined, undefined]);
});
