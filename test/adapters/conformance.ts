import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { kill } from "../../src/operations/kill.ts";
import { runsOf, signOff } from "../support/gate.ts";
import { scratch } from "../support/scratch.ts";

export interface Call {
  tool: string;
  args: Record<string, unknown>;
  /** The id that the provider gives it, if not one of its own. */
  id?: string;
  /** What the model says as it makes the call. */
  says?: string;
}

/** An agent with three tools behind one adapter. It may live in another process. */
export interface Driver {
  /**
   * Works a case: makes the calls one after another, as a model would, and awaits `before(index)` ahead of each.
   * Gives what the model was told of each call, as text. It may stop early once the agent is killed.
   */
  run(caseId: string, calls: Call[], before: (index: number) => Promise<void>): Promise<string[]>;
  /** Every call whose real body has been entered, in order. */
  entered(): Call[] | Promise<Call[]>;
}

/**
 * The driver gates `lookup_order({ order_id })`, whose result mentions "shipped", `issue_refund({ order_id, amount })`
 * and `delete_order({ order_id })` as the agent `support` of this config file, which also names the ledger.
 */
export type OpenDriver = (setup: { config: string; dir: string }) => Driver | Promise<Driver>;

const CONFIG = `
agents:
  support:
    tools:
      lookup_order: { effect: read }
      issue_refund: { target: [order_id] }
    rules:
      - { name: secret-cap, action: deny, tools: [issue_refund], when: args.amount > 1000 }
    live_tools: [issue_refund]
`;

const lookup = { tool: "lookup_order", args: { order_id: "A17" } };
const remove = { tool: "delete_order", args: { order_id: "A17" } };
const refund = (order_id: string, amount = 40) => ({ tool: "issue_refund", args: { order_id, amount } });

const WITH_FACTS = `
agents:
  support:
    tools:
      lookup_order: { effect: read }
      issue_refund:
        facts: { order: 'latest("lookup_order", {"order_id": args.order_id})' }
        allow: facts.order.contains("shipped") && history.exists(call, call.tool == "lookup_order")
    live_tools: [issue_refund]
`;

async function start(open: OpenDriver, database?: () => Promise<string>, agents = CONFIG) {
  const location = await database?.();
  const dir = scratch({ "shadowgate.yaml": `ledger: ${JSON.stringify(location ?? "ledger.db")}${agents}` });
  const config = join(dir, "shadowgate.yaml");
  const ledger = await Ledger.open(location ?? join(dir, "ledger.db"), { create: true });
  onTestFinished(() => ledger.close());
  const driver = await open({ config, dir });

  const run = (id: string, calls: Call[], before = async (_index: number) => {}) => driver.run(id, calls, before);
  const release = async () => {
    const { state } = await ledger.read(() => loadControl(ledger, "support"));
    return { name: "support", release: [...state.releases.keys()].at(-1) as string };
  };
  return {
    run,
    entered: async () => driver.entered(),
    recorded: async (id: string) => (await runsOf(ledger, await release())).find((found) => found.case === id),
    goLive: async () => {
      await run("first", [refund("A0")]);
      await signOff(ledger, { ...(await release()), spec: loadConfig(config).agents.get("support") as any });
    },
    kill: () => kill(ledger, "support", { by: "dana" }),
  };
}

/** What every adapter promises, whatever the framework. The ledger is a SQLite file, unless `database` gives one. */
export function conformance(name: string, open: OpenDriver, database?: () => Promise<string>) {
  describe(`${name} conforms`, () => {
    it("records a write in shadow, and never enters its body", async () => {
      const { run, entered, recorded } = await start(open, database);
      const [told] = await run("T-1", [refund("A17")]);
      expect(await entered()).toEqual([]);
      expect(told).not.toMatch(/refused|error/i);
      expect(await recorded("T-1")).toMatchObject({
        mode: "shadow",
        actions: [{ ...refund("A17"), verdict: "simulated" }],
      });
    });

    it("runs a read for real in shadow", async () => {
      const { run, entered } = await start(open, database);
      expect(await run("T-1", [lookup])).toEqual([expect.stringContaining("shipped")]);
      expect(await entered()).toEqual([lookup]);
    });

    it("judges a call on what a read of the same case gave", async () => {
      const { run, recorded } = await start(open, database, WITH_FACTS);
      await run("T-1", [refund("A17"), lookup, refund("B2"), refund("A17")]);
      await run("T-2", [refund("A17")]);
      const unknown = { code: "expression_failed" };
      const known = { verdict: "simulated", facts: { order: expect.stringContaining("shipped") } };
      expect((await recorded("T-1")).actions).toMatchObject([unknown, {}, unknown, known]);
      expect((await recorded("T-2")).actions).toMatchObject([unknown]);
    });

    it.each(["shadow", "live"])(
      "blocks an unlisted tool and a denied call in %s, and gives no reason",
      async (mode) => {
        const { run, entered, recorded, goLive } = await start(open, database);
        if (mode === "live") await goLive();
        const told = await run("T-1", [remove, refund("A17", 5000), lookup]);
        expect(await entered()).toEqual([lookup]);
        expect(told[0]).toContain("The call to delete_order was refused.");
        expect(told[1]).toContain("The call to issue_refund was refused.");
        expect(told.join()).not.toMatch(/secret-cap|1000|listed|denied/);
        expect(await recorded("T-1")).toMatchObject({
          mode,
          actions: [{ code: "unlisted_tool" }, { code: "denied", rule: "secret-cap" }, { verdict: "allowed" }],
        });
      },
    );

    it("acts once when live, though the model repeats itself and the case is delivered twice", async () => {
      const { run, entered, recorded, goLive } = await start(open, database);
      await goLive();
      const told = await run("T-1", [refund("A17"), refund("A17", 41)]);
      await run("T-1", [refund("A17")]);
      expect(await entered()).toEqual([refund("A17")]);
      expect(told).toEqual([expect.not.stringContaining("refused"), expect.stringContaining("refused")]);
      expect((await recorded("T-1")).actions[0]).toMatchObject({ verdict: "allowed", state: "succeeded" });
    });

    it("stops the next action after a kill, and hands the case back", async () => {
      const { run, entered, recorded, goLive, kill } = await start(open, database);
      await goLive();
      await run("T-1", [refund("A17"), refund("A18"), refund("A19")], async (index) => {
        if (index === 1) await kill();
      });
      expect(await entered()).toEqual([refund("A17")]);
      expect(await recorded("T-1")).toMatchObject({ status: "handed_back", handBack: { cause: "killed" } });
    });
  });
}
