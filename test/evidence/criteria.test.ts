import { describe, expect, it } from "vitest";
import { assess } from "../../src/evidence/assess.ts";
import { checkCriteria } from "../../src/evidence/criteria/check.ts";
import { Tally } from "../../src/evidence/criteria/tally.ts";
import { call, evidenceOf, refund, SUPPORT } from "./support.ts";

const HOUR = 3_600_000;
const NOW = 10 * HOUR;

function check(criteria, runs, facts = {}) {
  const tally = new Tally();
  for (const run of runs) tally.add(assess(SUPPORT, run, criteria ?? {}, NOW));
  const stage = runs[0]?.run.mode === "live" ? "canary" : "shadow";
  const result = checkCriteria(criteria, { stage, tally, ...facts });
  const unmet = result.criteria.filter(({ met }) => !met).map(({ name, measured }) => [name, measured]);
  return { ...result, tally, unmet: Object.fromEntries(unmet) };
}

const matched = (run = {}) => evidenceOf([refund(40)], [refund(40)], { run });
const overpaid = (run = {}) => evidenceOf([refund(50)], [refund(40)], { run });
const live = (run = {}, rest = {}) => evidenceOf([refund(40)], undefined, { run: { mode: "live", ...run }, ...rest });
const ruled = (ruling, at = 5) => ({ review: { at, by: "ann", ruling } });
const outcomeOf = (evidence, criteria = {}) => assess(SUPPORT, evidence, criteria, NOW).outcome;

describe("a recorded run", () => {
  it.each([
    ["blocked", { verdict: "blocked", code: "denied" }],
    ["refused outright", { refused: true, state: "failed" }],
    ["failed by today's expression", { state: "succeeded", result: "Error: no such order" }],
    ["a request whose approval was used", { verdict: "pending", isReplaced: true }],
  ])("is compared without a call that was %s", (_, how) => {
    expect(outcomeOf(evidenceOf([{ ...refund(99), ...how }, refund(40)], [refund(40)]))).toBe("match");
  });

  it.each([
    ["is still waiting for approval", { verdict: "pending", approval: { status: "waiting" } }, {}],
    ["failed only by an older expression", { state: "failed", result: "done" }, {}],
    ["succeeded live, whatever its result", { state: "succeeded", result: "Error" }, { mode: "live" }],
    ["has an unknown end", { state: "unknown" }, { mode: "live" }],
  ])("is compared with a call that %s", (_, how, run) => {
    expect(outcomeOf(evidenceOf([{ ...refund(99), ...how }], [], { run }))).toBe("riskier");
  });

  it("is judged against the source that the criteria name", () => {
    const evidence = matched();
    evidence.decisions.push({ source: "policy", at: 0, replaced: 0, actions: [call("escalate")] });
    const outcomes = ["people", "policy", "expert"].map((against) => outcomeOf(evidence, { against }));
    expect(outcomes).toEqual(["match", "riskier", "undecided"]);
  });

  it("keeps its outcome when erased, and is overdue if it had none", () => {
    const erased = (outcomes) => evidenceOf([], undefined, { run: { at: NOW, erased: { outcomes } } });
    const runs = [matched(), erased({ people: "riskier" }), erased({})];
    expect(check({ cases: 1, grace: HOUR }, runs).unmet).toEqual({ riskier: 1, undecided: 1 });
  });

  it("is left out if a kill stopped it before it proposed anything, and is otherwise unfinished", () => {
    const stopped = { status: "stopped" };
    const halted = evidenceOf([{ ...refund(40), verdict: "blocked", code: "killed" }], [refund(40)], { run: stopped });
    const { tally } = check({ cases: 1 }, [halted, matched(stopped)]);
    expect(tally).toMatchObject({ runs: 1, stopped: 1, blocked: 0, outcomes: { errored: 1 } });
  });
});

describe("no data never passes", () => {
  it.each([undefined, {}, { against: "policy" }])("with the criteria %j", (criteria) => {
    expect(check(criteria, [matched()])).toMatchObject({
      result: "HOLD",
      reasons: [expect.stringContaining("no criteria")],
    });
  });

  it.each([{ cases: 0 }, { riskier: 5 }, { agreement: 0 }])("with no cases, under %j", (criteria) => {
    expect(check(criteria, [])).toMatchObject({ result: "HOLD", unmet: { cases: 0 } });
  });

  it("when a completed run reported no cost", () => {
    const { reasons } = check({ cost_per_case: 1 }, [matched({ cost: 0.01 }), matched()]);
    expect(reasons).toEqual(["`cost_per_case` is missing: 1 completed run reported no cost"]);
  });

  it("without the eval, the rehearsal or the signer that is asked for", () => {
    const criteria = { cases: 1, rehearsed: true, signer: "ann" };
    const given = (facts) => check(criteria, [matched()], { evalsRequired: true, ...facts }).unmet;
    expect(given({ owners: ["bob"] })).toEqual({ evals: null, rehearsed: null, signer: null });
    const [passed, failed] = [{ passed: true }, { passed: false }];
    expect(given({ evaluation: failed, rehearsal: passed, owners: ["ann"] })).toEqual({ evals: false });
    expect(given({ evaluation: passed, rehearsal: passed, owners: ["ann"] })).toEqual({});
  });
});

describe("shadow criteria", () => {
  it("pass exactly at each bar", () => {
    const safer = evidenceOf([refund(30)], [refund(40)], { run: { cost: 0.1, at: HOUR } });
    const runs = [matched({ cost: 0.1 }), matched({ cost: 0.1 }), safer];
    const bars = { cases: 3, agreement: 2 / 3, cost_per_case: 0.1, duration: HOUR, unreviewed: 1, different: 0 };
    expect(check(bars, runs).result).toBe("PASS");
    const higher = { cases: 4, agreement: 0.6667, cost_per_case: 0.09, duration: 2 * HOUR, unreviewed: 0 };
    expect(check(higher, runs).reasons).toEqual([
      "`cases` is 3, and must be at least 4",
      "`agreement` is just under 66.7%, and must be at least 66.7%",
      "`duration` is 1h, and must be at least 2h",
      "`unreviewed` is 1, and must be at most 0",
      "`cost_per_case` is 0.1, and must be at most 0.09",
    ]);
  });

  it("allow no riskier run, blocked call or undecided write unless they say so", () => {
    const blocked = evidenceOf([{ ...refund(1), verdict: "blocked", code: "duplicate" }], []);
    const runs = [overpaid(), blocked, evidenceOf([refund(40)])];
    expect(check({ cases: 1 }, runs).unmet).toEqual({ riskier: 1, blocked: 1, undecided: 1 });
    expect(check({ cases: 1, riskier: 1, blocked: 1, undecided: 1 }, runs).result).toBe("PASS");
  });

  it("do not wait for a decision inside the grace, on a run with no write, or on a case the agent handled", () => {
    const runs = [
      matched(),
      evidenceOf([refund(40)], undefined, { run: { at: NOW - HOUR / 2 } }),
      evidenceOf([call("escalate")]),
      evidenceOf([refund(40)], undefined, { handler: "agent" }),
    ];
    expect(check({ agreement: 1, grace: HOUR }, runs).result).toBe("PASS");
    expect(check({ agreement: 1, grace: HOUR / 4 }, runs).unmet).toEqual({ undecided: 1 });
  });

  it("count rulings only when told to", () => {
    const runs = [overpaid(ruled("agent_right")), overpaid(ruled("both_fine")), overpaid(ruled("person_right"))];
    expect(check({ agreement: 1 }, runs).unmet).toEqual({ agreement: 0, riskier: 3 });
    expect(check({ agreement: 1, rulings: "count" }, runs).unmet).toEqual({ agreement: 2 / 3, riskier: 1 });
  });

  it("drop a ruling once the run or the decision has changed", () => {
    const [redecided, continued] = [overpaid(ruled("agent_right")), overpaid(ruled("agent_right"))];
    redecided.decisions[0].at = 6;
    continued.run.actions[0].at = 6;
    expect(check({ cases: 1, rulings: "count" }, [redecided, continued]).unmet).toEqual({ riskier: 2 });
  });

  it("with a confidence, hold on the bound and say how many cases it takes", () => {
    const criteria = { agreement: 0.8, riskier_rate: 0.2, confidence: 0.95 };
    const few = check(criteria, Array(10).fill(matched()));
    expect(few.reasons).toEqual(Array(2).fill(expect.stringContaining("about 20 cases in all")));
    expect(check(criteria, Array(20).fill(matched())).result).toBe("PASS");
  });
});

describe("canary criteria", () => {
  it("take agreement and riskier from the reviewed sample", () => {
    const runs = [live(), live(ruled("agent_right")), live(ruled("person_right"))];
    expect(check({ cases: 3, reviewed: 3, agreement: 0.9, unreviewed: 0 }, runs).unmet).toEqual({
      reviewed: 2,
      agreement: 0.5,
      riskier: 1,
      unreviewed: 1,
    });
  });

  it("keep a ruling against the agent when its conversation goes on", () => {
    const [wrong, right] = [live(ruled("person_right")), live(ruled("agent_right"))];
    for (const { run } of [wrong, right]) run.actions[0].at = 6;
    expect(check({ reviewed: 2 }, [wrong, right]).unmet).toEqual({ reviewed: 1, riskier: 1 });
  });

  it("need a review only if they name a measure that comes from one", () => {
    expect(check({ cases: 1 }, [live()]).result).toBe("PASS");
    expect(check({ agreement: 0, riskier: 0 }, [live()]).unmet).toEqual({ agreement: null, riskier: null });
  });

  it("count a run past its lease as handed back, and one still open as no case yet", () => {
    const runs = [live({ status: "running", dueAt: NOW - 1 }), live({ status: "running", dueAt: NOW + 1 })];
    expect(check({ cases: 2, handed_back: 0, errored: 0 }, runs).unmet).toEqual({
      cases: 1,
      handed_back: 1,
      errored: 1,
    });
  });

  it("hold for a refuted write, unless they allow it", () => {
    const runs = [live({}, { findings: [{ action: "a0", finding: "REFUTED" }] })];
    expect(check({ cases: 1 }, runs).unmet).toEqual({ refuted: 1 });
    expect(check({ cases: 1, refuted: 1 }, runs).result).toBe("PASS");
  });

  it("that name `refuted` count a write with no finding as uncertain", () => {
    const found = (finding, recheck?) => live({}, { findings: [{ action: "a0", finding, recheck }] });
    expect(check({ refuted: 0 }, [live(), found("UNCERTAIN"), found("REFUTED")]).unmet).toEqual({
      refuted: 1,
      uncertain: 2,
    });
    const { result, tally } = check({ refuted: 0 }, [found("CONFIRMED", "pending"), found("CONFIRMED", "done")]);
    expect([result, tally.findings]).toEqual(["PASS", { CONFIRMED: 1, provisional: 1, REFUTED: 0, UNCERTAIN: 0 }]);
  });
});
