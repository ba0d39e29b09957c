import { randomUUID } from "node:crypto";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { assessRecorded } from "../../src/evidence/assess.ts";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { openRemoteSupport } from "../protocol/served.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import {
  type Before,
  lookup,
  ORDER,
  openDesk,
  REFUND,
  refund,
  type Script,
  SUPPORT,
  saidIn,
  supportWith,
} from "./desk.ts";

export interface Work {
  script: Script;
  before?: Before;
  signal?: AbortSignal;
  /** The most model calls that the loop may make. */
  steps?: number;
  /** What the work gave when it paused, and what a reviewer then said in the framework. */
  saved?: any;
  /** "approve", "reject" or `{ edit: args }`. */
  review?: any;
  /** What the user says next, after the conversation that is `saved`. */
  next?: string;
}

/**
 * Gates these tools with the least set-up, and gives what runs a scripted model on them. With `isReviewed`, the
 * framework's own review step holds every call. What a run gives must be enough to resume it in another process.
 */
export type Build = (
  agent: any,
  tools: { name: string; schema: any; body: (args: any) => unknown }[],
  settings: { isReviewed: boolean; options?: any },
) => (work: Work) => Promise<unknown>;

interface Traits {
  /** Its review step can change a call's arguments. */
  canEdit?: boolean;
  /** The framework itself fails or skips a call whose id it has seen. */
  refusesReusedIds?: boolean;
  /** One way of using each framework is also tried on PostgreSQL. */
  isOnBothLedgers?: boolean;
  /** And one is tried with a gate that has only a server's address. */
  isRemote?: boolean;
}

const COMPUTED = {
  default: REFUND.extend({ key: z.string().default(() => randomUUID()) }),
  transform: REFUND.transform((args) => ({ ...args, key: randomUUID() })),
};
const REAL_NOW = Date.now;
const EVERY_CALL = supportWith({ target: undefined, once_per: "call" });

/** What every adapter of a framework with a loop promises, beyond `conformance`. */
export function frameworkConformance(title: string, traits: Traits, build: Build) {
  const name = traits.isRemote ? `${title}, through a server` : title;
  const { canEdit, refusesReusedIds, isOnBothLedgers, isRemote } = traits;
  const onLedgers = isOnBothLedgers ? onBothLedgers : (title, suite) => describe(title, () => suite(() => undefined));

  async function open({
    config = SUPPORT,
    schema = REFUND,
    isReviewed = false,
    isLive = true,
    url,
    options,
  }: any = {}) {
    const desk = await openDesk(config, url, isRemote ? openRemoteSupport : undefined);
    const tools = [
      { name: "lookup_order", schema: ORDER, body: () => "shipped" },
      { name: "issue_refund", schema, body: desk.pay },
    ];
    build(desk.agent, tools, { isReviewed });
    if (isLive) await desk.goLive();
    /** Each run has an agent and tools of its own, as after a restart. It swallows errors, as a stream's reader may. */
    async function runTurn(turn: string | undefined, ...works: Work[]) {
      const agent = await desk.gate.agent("support");
      const perform = build(agent, tools, { isReviewed, options });
      return agent.runCase({ id: "T-1", turn }, async () => {
        let value: unknown;
        for (const work of works) value = await perform({ saved: value, ...work }).catch(() => undefined);
        return value;
      });
    }
    const run = (...works: Work[]) => runTurn(undefined, ...works);
    async function outcomeIfPeople(...actions: any[]) {
      await desk.agent.recordDecision("T-1", actions);
      for await (const evidence of readEvidence(desk.ledger, { agent: "support", release: desk.agent.release }))
        return assessRecorded(desk.spec, evidence, Date.now()).outcome;
    }
    return { ...desk, run, runTurn, outcomeIfPeople };
  }

  describe(`${name} records the conversation`, () => {
    const script = (amount = 40) => [
      [{ ...lookup(), says: "Looking." }],
      [{ ...refund("A17", amount), says: "Refunding." }],
    ];
    const opening = ["0 user: Refund me.", "0 assistant: Looking.", "1 assistant: Refunding."];

    it("in order among the calls, once however often a turn is delivered or the history is given", async () => {
      const { runTurn, recorded } = await open();
      await runTurn("1", { script: script() });
      expect(saidIn(await recorded())).toEqual([...opening, "2 assistant: done"]);
      const { value } = await runTurn("1", { script: script() });
      const calls = (await recorded()).actions.length;
      await runTurn("2", { script: [], saved: value, next: "Refund me." });
      const run = await recorded();
      expect(saidIn(run)).toEqual([
        ...opening,
        "2 assistant: done",
        `${calls} user: Refund me.`,
        `${calls} assistant: done`,
      ]);
      expect(run.messages.map(({ turn }) => turn).join("")).toBe("111122");
    });

    it("once across a pause, a restart and a resume", async () => {
      const { run, recorded, answer } = await open();
      const { value } = await run({ script: script(400) });
      expect(saidIn(await recorded())).toEqual(opening);
      await answer("A17");
      await run({ script: script(400), saved: value, review: "approve" });
      expect(saidIn(await recorded())).toEqual([...opening, "3 assistant: done"]);
    });

    it("with the user's words once, when a failed loop is run again", async () => {
      const { run, recorded } = await open();
      await run({ script: [], before: () => Promise.reject(new Error("overloaded")) }, { script: [] });
      expect(saidIn(await recorded())).toEqual(["0 user: Refund me.", "0 assistant: done"]);
    });
  });

  describe(`${name} passes a tool's facts on`, () => {
    const config = supportWith({ allow: "args.amount <= facts.total" });
    const options = { issue_refund: { facts: async ({ order_id }) => ({ total: order_id === "A17" ? 400 : 1 }) } };

    it("to its request for approval and to its call", async () => {
      const { run, recorded, answer, paid } = await open({ config, options });
      const script = [[refund("B2")], [refund("A17", 400)]];
      const { value } = await run({ script });
      await answer("A17");
      await run({ script, saved: value, review: "approve" });
      expect(paid).toEqual([{ order_id: "A17", amount: 400 }]);
      expect((await recorded()).actions).toMatchObject([
        { code: "denied", facts: { total: 1 } },
        { verdict: "pending", facts: { total: 400 } },
        { verdict: "allowed", facts: { total: 400 } },
      ]);
    });

    it("to a proposal that is held for review", async () => {
      const { run, recorded } = await open({ config, options, isReviewed: true, isLive: false });
      await run({ script: [[refund("A17")]] });
      expect((await recorded()).actions).toMatchObject([{ verdict: "simulated", facts: { total: 400 } }]);
    });
  });

  describe(`${name}, with the least set-up,`, () => {
    const script = [[lookup()], [lookup()], [refund("A17")]];
    const failAt = (failing: number) => (step: number) => step === failing && Promise.reject(new Error("overloaded"));

    it("completes a case whose loop reaches its end", async () => {
      const { run, paid } = await open();
      expect([(await run({ script })).status, paid.length]).toEqual(["completed", 1]);
    });

    it.each([0, 1, 3])("hands back a case whose model fails at step %i", async (step) => {
      const { run } = await open();
      expect(await run({ script, before: failAt(step) })).toMatchObject({ status: "handed_back", cause: "errored" });
    });

    it("completes a case whose failed loop is run again", async () => {
      const { run } = await open();
      expect((await run({ script, before: failAt(0) }, { script })).status).toBe("completed");
    });

    it.each([0, 1])("hands back a case that is aborted at step %i", async (aborting) => {
      const { run } = await open();
      const stop = new AbortController();
      const before = (step: number) => step === aborting && stop.abort();
      expect((await run({ script, before, signal: stop.signal })).status).toBe("handed_back");
    });

    it("hands back a case that runs out of steps", async () => {
      const { run, paid } = await open();
      expect([(await run({ script, steps: 2 })).status, paid]).toEqual(["handed_back", []]);
    });

    it("waits at a pause that comes before any tool, and completes once it is answered", async () => {
      const { run, paid, recorded } = await open({ isReviewed: true });
      const script = [[refund("A17")]];
      const { status, value } = await run({ script });
      expect([status, paid]).toEqual(["awaiting_approval", []]);
      expect((await run({ script, saved: value, review: "approve" })).status).toBe("completed");
      expect([paid.length, (await recorded()).actions.length]).toEqual([1, 1]);
    });

    it("refuses at set-up a `target` that the schema lacks, unless a transform may supply it", async () => {
      const config = supportWith({ target: ["orderId"] });
      await expect(open({ config })).rejects.toMatchObject({
        code: "invalid_config",
        help: "did you mean `order_id`?",
      });
      const schema = REFUND.transform(({ order_id, amount }) => ({ orderId: order_id, amount }));
      const { run, paid } = await open({ config, schema });
      await run({ script: [[refund("A17")]] });
      expect(paid).toEqual([{ orderId: "A17", amount: 40 }]);
    });

    it("keeps the release over a restart with computed defaults, and changes it with a constant one", async () => {
      const { gate } = await openDesk();
      async function releaseWith(currency: string) {
        const agent = await gate.agent("support");
        const schema = REFUND.extend({
          currency: z.string().default(currency),
          key: z.string().default(() => randomUUID()),
          at: z.number().default(REAL_NOW),
          lines: z.array(z.object({ day: z.string().default(() => new Date().toISOString().slice(0, 10)) })),
        });
        build(agent, [{ name: "issue_refund", schema, body: () => "" }], { isReviewed: false });
        return agent.release;
      }
      const today = await releaseWith("EUR");
      vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 86_400_000 });
      onTestFinished(() => void vi.useRealTimers());
      const tomorrow = await releaseWith("EUR");
      expect([tomorrow === today, (await releaseWith("USD")) === today]).toEqual([true, false]);
    });
  });

  onLedgers(`${name} knows one call from another`, (newLedger) => {
    it.each(Object.entries(COMPUTED))("runs an approved call as approved, with a computed %s", async (_, schema) => {
      const { run, waiting, answer, paid } = await open({ schema, url: await newLedger() });
      const script = [[refund("A17", 400)]];
      const { value } = await run({ script });
      const [{ args }] = await waiting();
      await answer("A17");
      expect([(await run({ script, saved: value, review: "approve" })).status, paid]).toEqual(["completed", [args]]);
    });

    it.each(Object.entries(COMPUTED))("pays once for a redelivered turn, with a computed %s", async (_, schema) => {
      const { run, paid } = await open({ schema, config: EVERY_CALL, url: await newLedger() });
      for (const _ of [1, 2]) await run({ script: [[refund("A17")]] });
      expect(paid).toHaveLength(1);
    });

    it.skipIf(refusesReusedIds).each(["call_0", ""])("runs each call that has the id %j, once", async (id) => {
      const { run, paid } = await open({ config: EVERY_CALL, url: await newLedger() });
      const script = [[10], [20], [10], [10, 10]].map((step) => step.map((sum) => ({ ...refund("A17", sum), id })));
      for (const _ of [1, 2]) expect((await run({ script })).status).toBe("completed");
      expect(paid.map(({ amount }) => amount)).toEqual([10, 20, 10, 10, 10]);
    });

    it.runIf(refusesReusedIds)("never answers a call with the result of another that had its id", async () => {
      const { run, recorded } = await open({ config: EVERY_CALL, url: await newLedger() });
      const script = [10, 20].map((sum) => [{ ...refund("A17", sum), id: "call_0" }]);
      const { status } = await run({ script, steps: 4 });
      const amounts = (await recorded()).actions.map(({ args }) => args.amount);
      expect({ status, amounts }).toEqual({ status: "handed_back", amounts: [10] });
    });

    const reviews: [string, any, any[], string][] = [
      ["approves", "approve", [refund("A17", 200)], "match"],
      ["rejects", "reject", [], "riskier"],
      ["edits", { edit: refund("A17").args }, [refund("A17")], "riskier"],
    ];
    describe.each(reviews.slice(0, canEdit ? 3 : 2))(
      "when a reviewer %s a call in shadow",
      (_, review, did, outcome) => {
        const script = [[refund("A17", 200)]];
        const inShadow = async () => open({ isReviewed: true, isLive: false, url: await newLedger() });

        it(`is ${outcome} if resumed in a later run, and has no credit until then`, async () => {
          const { run, outcomeIfPeople, recorded } = await inShadow();
          const { value } = await run({ script });
          expect(await outcomeIfPeople(...did)).not.toMatch(/match|safer/);
          await run({ script, saved: value, review });
          expect([await outcomeIfPeople(...did), (await recorded()).status]).toEqual([outcome, "completed"]);
        });

        it(`is ${outcome} if resumed in the same run`, async () => {
          const { run, outcomeIfPeople, recorded } = await inShadow();
          await run({ script }, { script, review });
          expect([await outcomeIfPeople(...did), (await recorded()).status]).toEqual([outcome, "completed"]);
        });
      },
    );
  });
}
