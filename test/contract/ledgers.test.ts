import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { openGate } from "../../src/index.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { FORMAT } from "../../src/ledger/maintenance/migrations.ts";
import { shadowgate } from "../support/cli.ts";
import { rawSql } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";

const FIXTURES = join(import.meta.dirname, "fixtures");
const LEDGERS = readdirSync(FIXTURES).filter((name) => name.endsWith(".db"));

it("there is a ledger of every format", () => {
  expect(new Set(LEDGERS)).toEqual(new Set(Array.from({ length: FORMAT }, (_, index) => `format-${index + 1}.db`)));
});

it.for(LEDGERS)("%s has the tables of a new ledger once it is opened, so no migration was edited", async (name) => {
  const dir = scratch({ [name]: readFileSync(join(FIXTURES, name)) });
  const tablesOf = async (file: string) => {
    await Ledger.use(join(dir, file), { create: true }, async () => {});
    const rows = await rawSql(join(dir, file), "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name");
    return rows.map(({ sql }) => sql.replaceAll(/\s+/g, " "));
  };
  expect(await tablesOf(name)).toEqual(await tablesOf("new.db"));
});

it.for(LEDGERS)("%s opens whole, and its evidence, sign-off, claims and totals still hold", async (name) => {
  const ledger = join(scratch({ [name]: readFileSync(join(FIXTURES, name)) }), name);
  const config = join(FIXTURES, "shadowgate.yaml");
  const json = async (...args) =>
    (await shadowgate([...args, "--config", config, "--ledger", ledger, "--json"])).json();

  expect(await json("ledger", "verify")).toMatchObject({ ok: true });
  expect(await json("report", "--out", scratch())).toMatchObject({
    stage: "live",
    counts: { match: 2, safer: 1 },
    check: { result: "PASS" },
  });
  expect(await json("status")).toMatchObject({ sign_off: { owner: "ann" }, waiting: { hand_backs: 2, unsettled: 1 } });

  const gate = await openGate({ config, ledger });
  onTestFinished(() => gate.close());
  const support = await gate.agent("support", { release: { prompt: "Refund what is owed." } });
  const paid: unknown[] = [];
  const refund = support.tool("issue_refund", (args) => paid.push(args));
  const handle = async (id, order_id) =>
    (await support.runCase({ id }, () => refund({ order_id, amount: 40 }).catch(({ code }) => code))).value;

  expect(await handle("paid", "paid")).toEqual({ id: "re_paid" });
  expect(await handle("new-1", "paid")).toBe("duplicate");
  // The fixture's claims come to 520 of the 600.
  expect([await handle("new-2", "a"), await handle("new-3", "b"), await handle("new-4", "c")]).toEqual([
    1,
    2,
    "tripwire",
  ]);
  expect(await json("ledger", "verify")).toMatchObject({ ok: true });
});
