import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { uncovered } from "../../src/findings/compare/leaves.ts";
import { same } from "../../src/findings/compare/values.ts";
import type { WriteGroup } from "../../src/findings/intent/write-group.ts";
import type { RecordChange } from "../../src/findings/records.ts";
import { judge } from "../../src/findings/verdict/judge.ts";
import { SafeFormatter } from "../../src/findings/wording/formatter.ts";

const FAULTS = ["wrong value", "wrong record", "duplicate", "side write", "fake"] as const;

/** Writes with few keys and values, so that they often collide, and with overlapping times. */
const writes = (fault: fc.Arbitrary<string>) =>
  fc.array(fc.record({ key: fc.nat(2), value: fc.nat(1), gap: fc.nat(2), lag: fc.nat(3), fault }), {
    minLength: 1,
    maxLength: 16,
  });

function findings(plan: { key: number; value: number; gap: number; lag: number; fault: string }[]) {
  const changes: RecordChange[] = [];
  let snapshotId = 0;
  const open = plan.map(({ key, value, gap, lag, fault }): WriteGroup => {
    snapshotId += gap;
    const insert = (after, table = "t") =>
      changes.push({ table, id: String(changes.length), from: snapshotId + lag, to: snapshotId + lag + 1, after });
    if (fault === "wrong value") insert({ key, value: 9 });
    else if (fault === "wrong record") insert({ key: 9, value });
    else if (fault !== "fake") insert({ key, value });
    if (fault === "duplicate") insert({ key, value });
    if (fault === "side write") insert({}, "other");
    const fields = { key: [{ path: ["key"], values: [key] }], values: [{ path: ["value"], values: [value] }] };
    const expected = [{ table: "t", change: "insert", ...fields, keepsOthers: true, closed: false } as const];
    return {
      expected,
      doubts: [],
      mayChangeMore: false,
      baseline: snapshotId,
      answered: snapshotId + lag,
      end: 99,
      reply: "accepted",
    };
  });
  changes.sort((a, b) => a.from - b.from);
  const input = {
    open,
    closed: [],
    changes,
    attributedEarlier: new Set<RecordChange>(),
    gaps: [],
    lookups: new Map(),
    shared: false,
    formatter: new SafeFormatter([]),
  };
  const judgements = judge(open, input);
  return open.map((group) => judgements.get(group)!);
}

describe("the judge", () => {
  it("confirms every correct write, however they overlap or resemble each other", () => {
    fc.assert(
      fc.property(writes(fc.constant("none")), (plan) =>
        findings(plan).every(({ finding }) => finding === "CONFIRMED"),
      ),
      { numRuns: 300 },
    );
  });

  it("never confirms a write that saved nothing or something else, even among identical writes", () => {
    const fault = fc.constantFrom("none", "none", "wrong value", "wrong record", "side write", "fake");
    const property = fc.property(writes(fault), (plan) =>
      findings(plan).every(({ finding }, at) => plan[at].fault === "none" || finding !== "CONFIRMED"),
    );
    fc.assert(property, { numRuns: 1_000 });
  });

  it("never confirms the one faulty write among correct ones", () => {
    const property = fc.property(
      writes(fc.constant("none")),
      fc.nat(),
      fc.constantFrom(...FAULTS),
      (plan, pick, fault) => {
        const at = pick % plan.length;
        return findings(plan.with(at, { ...plan[at], fault }))[at].finding !== "CONFIRMED";
      },
    );
    fc.assert(property, { numRuns: 1_000 });
  });

  it("credits no change to two groups of writes", () => {
    const property = fc.property(writes(fc.constantFrom("none", ...FAULTS)), (plan) => {
      const credited = findings(plan).flatMap(({ changes }) => changes);
      return new Set(credited).size === credited.length;
    });
    fc.assert(property);
  });
});

describe("values", () => {
  it.each([
    ["40", 40, true],
    [40, "40.00", true],
    [true, 1, true],
    [{ a: 1, b: 2 }, '{"b":2,"a":1}', true],
    ["2030-01-31T10:00:00+01:00", "2030-01-31T09:00:00Z", true],
    ["2030-01-31T10:00+0100", "2030-01-31 09:00:00+00", true],
    ["2030-01-31T09:00", "2030-01-31T09:00:00", true],
    ["1e-05", 0.00001, true],
    ["12E4", 120_000, false],
    [{ id: 9007199254740992 }, '{"id":9007199254740993}', false],
    ["1.10", "1.1", false],
    ["007", 7, false],
    ["", 0, false],
    [null, "null", false],
    [null, 0, false],
    ["9007199254740993", 9007199254740992, false],
    ["2030-01-31T09:00:00.0001Z", "2030-01-31T09:00:00Z", false],
    ["2030-02-30T09:00:00Z", "2030-03-02T09:00:00Z", false],
    ["Ann", "ann", false],
  ])("%j sent and %j stored agree: %s", (sent, stored, agrees) => {
    expect(same(sent, stored)).toBe(agrees);
  });

  it("names the parts of a body that nothing covers", () => {
    const body = { amount: 1, items: [{ sku: "a", price: 2 }], meta: { a: 1 }, tags: [] };
    expect(uncovered(body, [["amount"], ["items", "*", "sku"]])).toEqual(["items.*.price", "meta", "tags"]);
  });
});
