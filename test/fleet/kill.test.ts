import { once } from "node:events";
import { existsSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentAccess } from "../../src/ledger/access.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { unavailable } from "../../src/ledger/stores/unavailable.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { readControl } from "../../src/operations/control.ts";
import { kill } from "../../src/operations/kill.ts";
import { persist, persistFor } from "../../src/operations/persist.ts";
import { A17, liveSupport } from "../gate/live-support.ts";
import { served } from "../server/support.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { onEveryLedger } from "../support/ledgers.ts";
import { asNewRole, connectTo, direct, freePort, hasPostgres, newDatabase, query } from "../support/postgres.ts";
import { startRelay } from "../support/relay.ts";
import { scratch } from "../support/scratch.ts";

const REASON = "refunds look wrong";
const DANA = { by: "dana", reason: REASON };
const SOON = { timeout: 60_000 };

/** A second way into a ledger, as another process has. */
async function reopen(url: string) {
  const ledger = await Ledger.open(url);
  onTestFinished(() => ledger.close());
  return ledger;
}

/** Holds the agent's lock until the result is called. */
async function hold(url: string) {
  const ledger = await reopen(url);
  return new Promise<() => Promise<void>>((held) => {
    const session: Promise<void> = ledger.session(
      agentAccess("support"),
      () =>
        new Promise<void>((letGo) =>
          held(() => {
            letGo();
            return session;
          }),
        ),
    );
  });
}

function untilQueued(url: string, waiters: number) {
  if (!url.startsWith("postgres://")) return undefined;
  const queued = `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
  return vi.waitUntil(async () => (await query(direct(url), queued)).length >= waiters, SOON);
}

async function startKill(url: string, ...flags: string[]) {
  const command = startNode([CLI, "kill", "--ledger", url, ...flags], { cwd: scratch() });
  await once(command.child.stderr, "data");
  expect(command.output.stderr).toMatch(/NOT YET KILLED, so .* may still be acting/);
  return command;
}

onEveryLedger("a kill that must wait", (newLedger) => {
  test("goes ahead of writers that were waiting before it", async () => {
    const { url, ledger } = await liveSupport(await newLedger());
    const killer = await reopen(url);
    const letGo = await hold(url);
    const isKilled = () =>
      ledger.transact(agentAccess("support"), function* () {
        return (yield* loadControl(ledger, "support")).state.kill !== undefined;
      });
    const writers = Array.from({ length: 4 }, isKilled);
    await untilQueued(url, 4);
    const killing = kill(killer, "support", DANA);
    await untilQueued(url, 5);
    await letGo();
    await killing;
    expect(await Promise.all(writers)).toEqual([true, true, true, true]);
    expect(existsSync(`${url}-urgent`)).toBe(false);
  });

  test("and dies lets the agent go on", async () => {
    const { url, agent, refund, done } = await liveSupport(await newLedger());
    const letGo = await hold(url);
    const { child, exited } = await startKill(url);
    await untilQueued(url, 1);
    child.kill("SIGKILL");
    await exited;
    await letGo();
    await agent.runCase({ id: "T-1" }, () => refund(A17));
    expect(done).toEqual([A17]);
  });

  test("gives up when its time is over, and records nothing", async () => {
    const { url, ledger } = await liveSupport(await newLedger());
    const letGo = await hold(url);
    await expect(kill(ledger, "support", DANA, persistFor(50))).rejects.toThrow("another writer held it");
    await letGo();
    expect((await readControl(ledger, "support")).kills).toEqual([]);
  });
});

test("an interrupted kill says that the agent may still be acting, and its marker expires although the clock is set back", async () => {
  const { url, agent, refund, done } = await liveSupport();
  const letGo = await hold(url);
  const { child, exited } = await startKill(url, "--json");
  child.kill("SIGINT");
  const { code, json } = await exited;
  expect([code, json().error.message]).toEqual([130, expect.stringMatching(/NOT KILLED.* may still be acting/)]);
  await letGo();

  utimesSync(`${url}-urgent`, new Date("2100-01-01"), new Date("2100-01-01"));
  await agent.runCase({ id: "T-1" }, () => refund(A17));
  expect(done).toEqual([A17]);
});

test("a kill that cannot succeed says that the agent may still be acting", async () => {
  const cwd = scratch({ "notes.txt": "not a database, but long enough to have a header" });
  const unreachable = `postgres://app@127.0.0.1:${await freePort()}/ledger`;
  for (const flags of [
    ["--ledger", unreachable, "--wait", "1s"],
    ["--ledger", join(cwd, "notes.txt")],
  ]) {
    const { code, json, stderr } = await shadowgate(["kill", "--json", ...flags], { cwd });
    expect([code, json().error.code]).toEqual([2, "ledger_unavailable"]);
    for (const text of [stderr, json().error.message]) expect(text).toMatch(/NOT KILLED.* may still be acting/);
  }
});

describe.skipIf(!hasPostgres)("a kill on PostgreSQL", () => {
  async function throughRelay() {
    const { url, ledger } = await liveSupport(await newDatabase());
    const kills = async () => (await readControl(ledger, "support")).kills;
    return { relay: await startRelay(url), kills };
  }

  test("gets through although its connection goes silent while it holds the lock", async () => {
    const { relay, kills } = await throughRelay();
    const killer = await reopen(relay.url);
    relay.onRequest = (chunk, link) => {
      if (!chunk.includes(REASON)) return;
      link.silent = true;
      relay.onRequest = undefined;
    };
    await kill(killer, "support", DANA);
    expect([relay.onRequest, await kills()]).toMatchObject([undefined, [DANA]]);
  });

  test("bears a longer silence the longer it has tried, so that a slow server is reached", async () => {
    vi.useFakeTimers({ toFake: ["performance"] });
    onTestFinished(() => void vi.useRealTimers());
    const borne: number[] = [];
    await persist(persistFor(600_000), async ({ silence }) => {
      vi.advanceTimersByTime(12_000);
      if (borne.push(silence!) < 4) throw unavailable("a stand-in", "it did not answer", true);
    });
    expect(borne).toEqual([5_000, 5_000, 8_000, 12_000]);
  });

  test("is recorded once although the answer to its commit is lost", async () => {
    const { relay, kills } = await throughRelay();
    const killer = await reopen(relay.url);
    relay.onReply = (chunk, link) => {
      if (!chunk.includes("COMMIT")) return;
      link.cut();
      relay.onReply = undefined;
    };
    await kill(killer, "support", DANA);
    expect([relay.onReply, await kills()]).toMatchObject([undefined, [DANA]]);
  });

  test("opens the ledger again until the server is back", async () => {
    const { relay, kills } = await throughRelay();
    relay.onRequest = (_, link) => link.cut();
    const { exited } = await startKill(relay.url, "--all", "--json");
    relay.onRequest = undefined;
    expect((await exited).json().killed).toMatchObject([{ agent: "support" }]);
    expect(await kills()).toHaveLength(1);
  });

  test("waits for a free connection", async () => {
    const url = await asNewRole(await newDatabase(), "CONNECTION LIMIT 1");
    await (await liveSupport(url)).gate.close();
    const other = await vi.waitFor(() => connectTo(url), SOON);
    const { exited } = await startKill(url);
    await other.end();
    expect(await exited).toMatchObject({ code: 0, stdout: expect.stringContaining("Killed support") });
  });

  test("does not queue behind its own process's connections", async () => {
    const { ledger } = await liveSupport(`${await newDatabase()}?connection_limit=1`);
    await ledger.session({ locks: [] }, () => kill(ledger, "support", DANA, persistFor(1)));
    expect((await readControl(ledger, "support")).kill).toMatchObject(DANA);
  });

  test("does not keep trying a login that is refused", async () => {
    const url = await asNewRole(await newDatabase());
    const { code, stderr } = await shadowgate(["kill", "--ledger", url.replace("role_", "nobody_")], {
      cwd: scratch(),
    });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/NOT KILLED.*does not exist/)]);
  });

  test("sent through the server outlasts an outage that begins before its token is checked", async () => {
    const relay = await startRelay(await newDatabase());
    const { operator, open, ledger } = await served({ ledgerUrl: relay.url });
    await open("T-1");
    let cuts = 0;
    relay.onRequest = (_, link) => {
      if (++cuts <= 20) link.cut();
    };
    expect(await operator("POST kill", { reason: REASON })).toMatchObject({ status: 200 });
    expect((await vi.waitFor(() => readControl(ledger, "support"), SOON)).kills).toMatchObject([{ reason: REASON }]);
  });
});
