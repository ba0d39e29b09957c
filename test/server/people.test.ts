import { Validator } from "@cfworker/json-schema";
import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { importDecisions, importRuns } from "../../src/gate/record/import.ts";
import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { rule } from "../../src/operations/review.ts";
import { signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { eventually, refund, served } from "./support.ts";

const escalate = { tool: "escalate", args: {} };

onBothLedgers("what people read", (newLedger) => {
  it("shows criteria, the review queue and trends, each as the OpenAPI document describes it", async () => {
    const { agent, server, reviewer, operator, work, open, ledger, local } = await served({
      ledgerUrl: await newLedger(),
    });
    expect((await reviewer("GET check")).body.error.message).toContain("no runs yet");
    await work("T-1", [refund(40)], [refund(40)]);
    const safer = await work("T-2", [escalate], [refund(40)]);
    const riskier = await work("T-3", [refund(90)], [refund(40)]);
    await work("T-4", [refund(40)], [refund(40)]);

    await eventually(async () => (await reviewer("GET check")).body.criteria).toContainEqual(
      expect.objectContaining({
        name: "agreement",
        measured: 0.5,
        words: { measured: "50%", required: "at least 80%" },
      }),
    );
    expect((await reviewer("GET review")).body).toMatchObject({ waiting: 2, runs: [{ case: "T-3" }, { case: "T-2" }] });
    const ruled = await reviewer(`PUT runs/${riskier.id}/ruling`, { ruling: "person_right" });
    expect(ruled.body).toMatchObject({ review: { by: "rae" }, differences: [{ fields: [{ path: "amount" }] }] });
    expect((await reviewer("GET review")).body).toMatchObject({ waiting: 1, runs: [{ id: safer.id }] });

    await signOff(ledger, local);
    const paid = await work("T-5", [refund(25)]);
    const write = await noteWrite(ledger, {
      agent: "support",
      method: "POST",
      path: "/",
      idempotencyKey: `${paid.id}.2`,
    });
    await recordFinding(ledger, write, { finding: "CONFIRMED", recheck: "pending", reasons: [] });
    await work("T-6", [escalate]);
    const pending = (await (await open("T-7")).call(refund(400))).body;
    await eventually(async () => (await reviewer("GET trends")).body).toMatchObject({
      shadow: { runs: 4, points: [{ runs: 4, agreement: 0.5, cost_per_case: 0.02 }] },
      live: { runs: 3, points: [{ findings: { CONFIRMED: 0, provisional: 1 } }] },
      rates: [{ tripwire: "refund-rate", above: 0.9, shadow: 0.75, live: 0.5 }, {}, {}],
      totals: [{ tripwire: "payout", total: 5000, exposure: 25 }],
    });
    expect((await reviewer("GET review?queue=live")).body.runs.map((run) => run.case).sort()).toEqual(["T-5", "T-6"]);

    const { paths, components } = (await server.as()("GET /openapi.json")).body;
    const ids = { agent: "support", case: "T-1", run: riskier.id, action: pending.id };
    for (const [path, { get }] of Object.entries<any>(paths)) {
      const schema = get?.responses[200].content["application/json"]?.schema;
      if (!schema) continue;
      const caller = get["x-roles"].includes("reviewer") ? reviewer : agent;
      const { body } = await caller(`GET ${path.replaceAll(/{(\w+)}/g, (_, name) => ids[name])}`);
      expect([path, new Validator({ ...schema, components }, "2020-12").validate(body).errors]).toEqual([path, []]);
    }

    expect((await operator(`POST actions/${pending.id}/reject`)).body.approval.status).toBe("rejected");
    expect((await operator("POST demote", { to: 15 })).body.demoted).toMatchObject([{ from: 100, to: 15 }]);
    const { text } = await server.as()("GET /metrics");
    expect(text).toContain('shadowgate_signed_percent{agent="support"} 15');
    expect(text).toContain('shadowgate_verdicts_total{agent="support",mode="live",verdict="pending"} 1');
    expect((await server.as()("GET /health")).body).toEqual({ status: "ok" });
  });
});

it("serves a large release from a snapshot, pages and exports all of it, and drops a ruled run at once", async () => {
  const { reviewer, ledger, local } = await served();
  const count = 1_500;
  async function* cases(fields) {
    for (let n = 0; n < count; n++) yield { place: "test", case: `T-${n}`, ...fields(n) };
  }
  await importRuns(
    ledger,
    local.spec,
    cases((n) => ({ calls: [refund(n < 750 ? 40 : 50)] })),
  );
  await importDecisions(
    ledger,
    local.spec,
    cases(() => ({ source: "people", actions: [refund(40)] })),
  );

  await eventually(async () => (await reviewer("GET review")).body.waiting).toBe(750);
  const [first, second] = (await reviewer("GET review")).body.runs;
  await rule(ledger, "support", first.id, "both_fine", { by: "another process" });
  const { waiting, runs } = (await reviewer("GET review")).body;
  expect([waiting, runs.length, runs[0]]).toEqual([749, 25, second]);

  const { points } = (await reviewer("GET trends")).body.shadow;
  expect(points.map((point) => point.runs)).toEqual([...Array(37).fill(40), 20]);
  expect(points.slice(17, 20).map((point) => point.agreement)).toEqual([1, 0.75, 0]);

  const page = (await reviewer("GET actions?limit=2")).body;
  const next = (await reviewer(`GET actions?limit=2&before=${page.next}`)).body;
  expect([...page.actions, ...next.actions].map((each) => each.case)).toEqual(["T-1499", "T-1498", "T-1497", "T-1496"]);
  const rows: any[] = parse((await reviewer("GET actions.csv")).text, { columns: true });
  expect([rows.length, new Set(rows.map((row) => row.case)).size]).toEqual([count, count]);
});

it("keeps a formula in an export as text", async () => {
  const { reviewer, open } = await served();
  const formulas = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", '=1+1",=2+2'];
  for (const formula of formulas) await (await open(formula)).call({ tool: formula, args: formula });
  const rows: any[] = parse((await reviewer("GET actions.csv?verdict=blocked")).text, { columns: true });
  expect(rows.reverse().map((row) => [row.case, row.tool, row.args])).toEqual(
    formulas.map((f) => Array(3).fill(`'${f}`)),
  );
});

it("fails closed when the ledger cannot be read, and says so on the health route and in the metrics", async () => {
  const { server, open, ledger } = await served();
  const run = await open("T-1");
  await rawSql(ledger.location, "ALTER TABLE streams RENAME TO away");
  expect(await run.call({ tool: "lookup_order" })).toMatchObject({
    status: 503,
    body: { error: { code: "ledger_unavailable" } },
  });
  expect((await server.as()("GET /health")).status).toBe(503);
  expect((await server.as()("GET /metrics")).text).toContain("shadowgate_ledger_up 0");
});
