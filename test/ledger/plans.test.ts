import { expect, it } from "vitest";
import { searchActions } from "../../src/ledger/queries/actions.ts";
import { Claims } from "../../src/ledger/queries/claims.ts";
import { runsOfCase } from "../../src/ledger/queries/runs.ts";
import type { Work } from "../../src/ledger/stores/store.ts";
import { openSupport } from "../support/gate.ts";

/** Runs work with each query turned into its own SQLite plan, and gives each plan. */
function* plansOf(work: Work<unknown>) {
  const plans: string[] = [];
  for (let step = work.next(); !step.done; ) {
    const { statements } = step.value as any;
    const explained = statements.map(({ sql, values }) => ({ sql: `EXPLAIN QUERY PLAN ${sql}`, values }));
    for (const plan of (yield { kind: "select", statements: explained }) as any)
      plans.push(String(plan.map(({ detail }) => detail)));
    step = work.next(statements.map(() => []));
  }
  return plans;
}

it("a claim and a search each narrow by an index, so neither slows as the ledger grows", async () => {
  const { ledger } = await openSupport({});
  const common = { name: "wire", tools: ["pay"] };
  const tripwires = [
    { ...common, kind: "total", total: 1, per: 1 },
    { ...common, kind: "window", among: ["pay", "rare"], window: 8, above: 0.5 },
    { ...common, kind: "refuted", refuted: 1 },
  ] as const;
  const claim = {
    agent: "support",
    requests: [{ tool: "pay", target: ["a digest"] }],
    tripwires,
    epoch: 0,
    refutedSince: 0,
  };
  const claimPlans = String(await ledger.read(() => plansOf(Claims.load(claim)) as any));
  for (const column of ["tool>", "at<", "found_at>", "target=", "sent_target="])
    expect(claimPlans).toContain(`agent=? AND ${column}`);
  expect(claimPlans).not.toMatch(/SCAN (claims|writes)/);
  expect(await ledger.read(() => plansOf(runsOfCase("support", "T-1")) as any)).toEqual([
    expect.stringContaining("agent=? AND case_id"),
  ]);

  for (const filter of [
    { tool: "pay" },
    { verdict: "blocked" },
    { tool: "pay", verdict: "blocked" },
    { tool: "pay", verdict: "allowed" },
    { since: 1 },
  ] as const) {
    expect(await ledger.read(() => plansOf(searchActions(ledger, "support", filter, 1)) as any)).toEqual([
      expect.stringContaining("agent=? AND"),
    ]);
  }
});
