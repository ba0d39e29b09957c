import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { namedAccess } from "../../src/ledger/access.ts";
import { insertInto } from "../../src/ledger/log/projections.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { sql, write } from "../../src/ledger/stores/store.ts";
import { shadowgate } from "../support/cli.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";
import { ledgerWithHistory } from "./history.ts";

const TABLES = ["streams", "events", "runs", "actions", "claims", "writes", "notices"];
/** How a notice's delivery is going is not evidence. */
const UNCHECKED = ["attempts", "send_at"];

onBothLedgers("verification", (newLedger) => {
  it("notices the deletion of any row, an edit to any cell of a row, and a row that was slipped in", async () => {
    const { ledger, url } = await ledgerWithHistory(await newLedger());
    expect(await verifyLedger(ledger)).toMatchObject({ faults: 0, streams: 7 });

    const unnoticed: string[] = [];
    for (const table of TABLES) {
      const rows = await rawSql(url, `SELECT * FROM ${table}`);
      expect(rows.length, table).toBeGreaterThan(0);
      const holding = (next: any[]) =>
        ledger.transact(namedAccess("test", false), function* () {
          yield* write(sql(`DELETE FROM ${table}`));
          for (const row of next)
            yield* write(sql(insertInto(table, Object.keys(row)), ...(Object.values(row) as any[])));
        });
      const attempt = async (what: string, next: any[]) => {
        await holding(next);
        if ((await verifyLedger(ledger)).faults === 0) unnoticed.push(`${table}: ${what}`);
      };
      const edited = (value) => (value === null ? 1 : /^\d+$/.test(value) ? Number(value) + 1000 : `${value}x`);
      const last = rows.findLast((row) => row.payload !== null);
      for (const index of rows.keys()) await attempt(`row ${index} deleted`, rows.toSpliced(index, 1));
      for (const column of Object.keys(last).filter((name) => !UNCHECKED.includes(name))) {
        await attempt(`${column} edited`, rows.with(rows.indexOf(last), { ...last, [column]: edited(last[column]) }));
      }
      if (table === "events")
        await attempt("payload removed", rows.with(rows.indexOf(last), { ...last, payload: null }));
      await attempt("row added", [
        ...rows,
        Object.fromEntries(Object.entries(last).map(([name, value]) => [name, edited(value)])),
      ]);
      await holding(rows);
    }
    expect(unnoticed).toEqual([]);
    expect((await verifyLedger(ledger)).faults).toBe(0);
  });

  it("exits 1 and names the event when a verdict was edited", async () => {
    const { url } = await ledgerWithHistory(await newLedger());
    const verify = () => shadowgate(["ledger", "verify", "--ledger", url]);
    expect(await verify()).toMatchObject({ code: 0, stdout: expect.stringContaining("OK") });
    await rawSql(url, `UPDATE events SET body = replace(body, '"simulated"', '"blocked"')`);
    expect(await verify()).toMatchObject({ code: 1, stdout: expect.stringMatching(/run\/\w+: event 3 was changed/) });
    await rawSql(url, "DELETE FROM ledger");
    expect((await verify()).code).toBe(1);
  });
});

it("a checkpoint accepts a ledger that has grown, and exposes a restored backup", async () => {
  const cwd = scratch();
  const { agent, url } = await ledgerWithHistory();
  const run = (at, ...args) => shadowgate(["ledger", ...args, "--ledger", at], { cwd });
  await rawSql(url, `VACUUM INTO '${join(cwd, "backup.db")}'`);
  await agent.recordDecision("T-4", []);
  expect((await run(url, "checkpoint", "heads.jsonl")).code).toBe(0);
  await agent.recordDecision("T-4", [{ tool: "deny_request" }]);

  expect((await run(url, "verify", "--checkpoint", "heads.jsonl")).code).toBe(0);
  expect((await run("backup.db", "verify")).code).toBe(0);
  expect(await run("backup.db", "verify", "--checkpoint", "heads.jsonl")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("rolled back"),
  });

  writeFileSync(
    join(cwd, "short.jsonl"),
    readFileSync(join(cwd, "heads.jsonl"), "utf8").split("\n").slice(0, 2).join("\n"),
  );
  expect(await run("backup.db", "verify", "--checkpoint", "short.jsonl")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cut short"),
  });
  expect((await run(url, "verify", "--checkpoint", "missing.jsonl")).code).toBe(2);
  expect((await run((await ledgerWithHistory()).url, "verify", "--checkpoint", "heads.jsonl")).code).toBe(1);
});
