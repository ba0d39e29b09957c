import { describe, expect, test } from "vitest";
import { jsonLines } from "../importers/read.ts";
import { shadowgate } from "../support/cli.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";
import { CAREFUL, moduleOf, SUPPORT, TICKETS } from "./support.ts";

describe.skipIf(!hasPostgres)("on a PostgreSQL ledger", () => {
  const postgres = usePostgres();

  /** Gives a function that runs a command on a new ledger, and gives its JSON. */
  async function commands(files: Record<string, string>) {
    const ledger = await postgres.database();
    const configOf = (support: object) => JSON.stringify({ ledger, agents: { support } });
    const cwd = scratch({
      "shadowgate.yaml": configOf({
        ...SUPPORT,
        criteria: { evals: { cases: 1 }, shadow: { cases: 1, rehearsed: true } },
      }),
      "capped.yaml": configOf({
        ...SUPPORT,
        rules: [{ name: "cap", action: "deny", tools: ["refund"], when: "args.amount > 40" }],
      }),
      ...files,
    });
    return async (line: string) => (await shadowgate([...line.split(" "), "--json"], { cwd })).json();
  }

  test("an import is all or nothing, and a second one changes nothing", async () => {
    // More runs than one page of the ledger's reads, and more writes than are sent at once.
    const refund = { tool: "refund", args: { order: "ORD-1\u0000", amount: 10 } };
    const runs = jsonLines(
      Array.from({ length: 120 }, (_, id) => ({ case: id, at: "2030-01-31", duration_ms: 1.5, actions: [refund] })),
    );
    const command = await commands({
      "runs.jsonl": runs,
      "clash.jsonl": runs + jsonLines([{ case: 0, actions: [] }]),
      "decisions.jsonl": jsonLines([{ case: 0, actions: [refund] }]),
      "decisions.csv": "case,tool\n1,escalate\n",
    });
    expect((await command("import runs clash.jsonl")).error.message).toMatch(/^clash\.jsonl:121 .* a different run/);
    expect(await command("import runs runs.jsonl")).toMatchObject({ imported: 120, unchanged: 0 });
    expect(await command("import runs runs.jsonl")).toMatchObject({ imported: 0, unchanged: 120 });
    expect(await command("import decisions decisions.jsonl")).toMatchObject({ imported: 1, without_run: 0 });
    expect(await command("import decisions decisions.csv --absent none")).toMatchObject({ imported: 119 });
    expect((await command("report")).counts).toMatchObject({ runs: 120, match: 1, riskier: 119 });
    expect(await command("ledger verify")).toMatchObject({ problems: [] });
  });

  test("what `run` records can be backtested, made an eval, rehearsed and replayed", async () => {
    const command = await commands({
      "tickets.jsonl": jsonLines(TICKETS),
      "careful.mjs": moduleOf(CAREFUL),
      "timid.mjs": moduleOf("await lookup({ order }); await escalate();"),
      "decisions.csv": "case,tool\nT-1,escalate\nT-6,escalate\n",
    });
    const { release, counts } = await command("run careful.mjs --cases tickets.jsonl");
    expect(counts).toEqual({ completed: 6, errored: 0, skipped: 0 });
    expect((await command("run careful.mjs --cases tickets.jsonl")).counts.skipped).toBe(6);
    expect((await command("backtest --config capped.yaml")).changes).toMatchObject([
      { case: "T-5", change: "blocked" },
    ]);

    await command("import decisions decisions.csv");
    expect(await command("eval add T-6")).toMatchObject({ expected: [{ tool: "escalate" }], reads: 1 });
    await command("eval careful.mjs");
    await command("rehearse careful.mjs --seed 7 --runs 72 --fault-rate 0.4 --latency 10ms --concurrency 6");
    const { criteria } = await command("check");
    expect(criteria.filter(({ name }) => name === "evals" || name === "rehearsed")).toMatchObject([
      { met: true },
      { met: true },
    ]);

    const replay = await command(`run timid.mjs --replay ${release}`);
    expect(replay).toMatchObject({ unrecorded_reads: [], side_by_side: { counts: { fixed: 1, unchanged: 1 } } });
  });
});
