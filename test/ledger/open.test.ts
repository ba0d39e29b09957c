import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { namedAccess } from "../../src/ledger/access.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { refresh } from "../../src/ledger/log/stream.ts";
import { select, sql } from "../../src/ledger/stores/store.ts";
import { controlStream } from "../../src/ledger/streams/control.ts";
import { copyLedger } from "../../src/operations/copy-ledger.ts";
import { A17, failure, liveSupport, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { shadowgate } from "../support/cli.ts";
import { openSupport } from "../support/gate.ts";
import { onEveryLedger, rawSql } from "../support/ledgers.ts";
import { freePort, hasPostgres, usePostgres } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";

const idOf = (url, create = true) => Ledger.use(url, { create }, async ({ id }) => id);

onEveryLedger("a ledger", (newLedger) => {
  it("is made once when many open it at the same time, and never by a reader", async () => {
    const url = await newLedger();
    await expect(idOf(url, false)).rejects.toMatchObject({ code: "not_found" });
    expect(new Set(await Promise.all(Array.from({ length: 6 }, () => idOf(url)))).size).toBe(1);
  });

  it("is refused when a newer Shadowgate wrote it", async () => {
    const url = await newLedger();
    await idOf(url);
    await rawSql(url, "UPDATE ledger SET format = format + 1");
    await expect(idOf(url)).rejects.toMatchObject({ code: "ledger_too_new" });
  });

  it("forgets an append that was rolled back, also in a stream that is kept between steps", async () => {
    const { ledger } = await openSupport(SUPPORT, await newLedger());
    const control = controlStream(ledger, "support");
    const rolledBack = ledger.transact(namedAccess("test", false), function* () {
      yield* refresh(control);
      yield* control.append([{ type: "killed", by: "nobody" }]);
      throw new Error("changed my mind");
    });
    await expect(rolledBack).rejects.toThrow("changed my mind");
    await ledger.read(() => refresh(control));
    expect(control.state).toMatchObject({ isKnown: true, kills: [] });
  });
});

it("leaves another program's database and a file that is no database as they are", async () => {
  const dir = scratch({ "notes.txt": "not a database, but long enough to have a header" });
  await rawSql(join(dir, "app.db"), "CREATE TABLE ledger (account, amount)");
  await expect(idOf(join(dir, "app.db"))).rejects.toThrow("not a Shadowgate ledger");
  expect(await rawSql(join(dir, "app.db"), "PRAGMA journal_mode")).toEqual([{ journal_mode: "delete" }]);
  await expect(idOf(join(dir, "notes.txt"))).rejects.toMatchObject({ code: "ledger_unavailable" });
});

it("stops acting when its file is replaced, since a kill would go to the new one", async () => {
  const { agent, url, refund, done } = await liveSupport();
  const run = agent.runCase({ id: "T-1" }, () => {
    renameSync(url, `${url}.old`);
    writeFileSync(url, "");
    return refund(A17);
  });
  await expect(run).rejects.toMatchObject({ code: "ledger_unavailable" });
  expect(done).toEqual([]);
});

it("stops acting when its log is removed, as a restore in place does", async () => {
  const { agent, url, refund, done } = await liveSupport();
  const run = agent.runCase({ id: "T-1" }, () => {
    rmSync(`${url}-wal`);
    return refund(A17);
  });
  await expect(run).rejects.toThrow("replaced while open");
  expect(done).toEqual([]);
});

it("has macOS sync a commit and a checkpoint through to the drive", async () => {
  const { ledger } = await openSupport(SUPPORT);
  const settings = sql("SELECT * FROM pragma_fullfsync, pragma_checkpoint_fullfsync");
  expect(await ledger.read(() => select(settings))).toEqual([{ fullfsync: 1, checkpoint_fullfsync: 1 }]);
});

it("keeps a password out of what it prints, and never takes a URL for a file name", async () => {
  const cwd = scratch();
  const port = await freePort();
  for (const url of [
    `postgres://app:hunter2@127.0.0.1:${port}/db?password=hunter2`,
    "mysql://app:hunter2@127.0.0.1/db",
  ]) {
    const { code, stdout, stderr } = await shadowgate(["kill", "--all", "--json", "--wait", "1s", "--ledger", url], {
      cwd,
    });
    expect([code, `${stdout}${stderr}`.includes("hunter2")]).toEqual([2, false]);
  }
  expect(existsSync(join(cwd, "mysql:"))).toBe(false);
});

describe.skipIf(!hasPostgres)("a copy from SQLite to PostgreSQL", () => {
  const { database } = usePostgres();

  it("keeps its sign-off and its claims, while the old ledger stops acting", async () => {
    const old = await liveSupport();
    await old.agent.runCase({ id: "T-1" }, () => old.refund(A17));
    for (let n = 0; n < 200; n++) await old.agent.runCase({ id: `S-${n}`, observe: true }, () => old.refund(A17));
    const url = await database();
    writeFileSync(`${old.url}.key`, "an invented key");
    const copied = await shadowgate(["ledger", "copy", "--to", url, "--ledger", old.url, "--json"]);
    expect(copied.json()).toMatchObject({ killed: ["support"], key_file: `${old.url}.key` });
    expect(copied.stderr).toContain("the redaction key was not copied");

    const { agent } = await openSupport(SUPPORT, url);
    const { refund, done } = toolsOf(agent);
    expect((await agent.runCase({ id: "T-1" }, () => refund(A17))).value).toEqual({ receipt: 1 });
    expect(done).toEqual([]);
    expect((await agent.runCase({ id: "T-2" }, () => refund(A17))).mode).toBe("live");
    expect((await old.agent.runCase({ id: "T-2" }, () => failure(old.refund(A17)))).value.code).toBe("killed");
    await expect(copyLedger(old.ledger, url, "ann")).rejects.toThrow("already holds a ledger");
  });
});
