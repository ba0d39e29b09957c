import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { afterEach, expect, it, vi } from "vitest";
import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { readControl } from "../../src/operations/control.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { countersAfter, NO_COUNTERS, tripsOf } from "../../src/rollout/tripwires/check.ts";
import { OWNER } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { ANN, liveSupport } from "./live-support.ts";

const REFUNDS = { name: "wire", tools: ["issue_refund"] };

async function guarded(url: string | undefined, tripwire: object, terms = {}) {
  const { agent, ledger, tool, done } = await liveSupport(url, { tripwires: [{ ...REFUNDS, ...tripwire }] }, terms);
  let cases = 0;
  const handle = async (name, args) =>
    (await agent.runCase({ id: `T-${++cases}` }, () => tool(name)(args))).status === "completed";
  /** Plays `R` (refund), `d` (deny) and `e` (email) as a case each, and gives those that went through. */
  async function play(script: string, amount = 1) {
    const calls = {
      R: ["issue_refund", { order_id: "A17", amount }],
      d: ["deny_request", {}],
      e: ["email", { to: "ada@example.com" }],
    };
    let through = "";
    for (const step of script.split("")) if (await handle(calls[step][0], calls[step][1])) through += step;
    return through;
  }
  return { ledger, agent, tool, done, play, lift: () => resume(ledger, "support", { ...ANN, key: OWNER.privateKey }) };
}

afterEach(() => void vi.useRealTimers());

onBothLedgers("a tripwire", (newLedger) => {
  it("on a window waits for a full one, ignores messages, kills the agent, and starts afresh after a resume", async () => {
    const { play, ledger, lift } = await guarded(await newLedger(), { window: 4, above: 0.75 });
    expect(await play("RRRdRRReRd")).toBe("RRRdRRRe");
    expect((await readControl(ledger, "support")).kill).toMatchObject({
      tripwire: "wire",
      reason: expect.stringContaining("4 of the last 4"),
    });
    await lift();
    expect(await play("RRRR")).toBe("RRR");
  });

  it("on a total holds against parallel calls, sums exactly, and is not reset by a resume", async () => {
    const { agent, tool, done, play, lift } = await guarded(await newLedger(), { total: 0.3, per: "24h" });
    await agent.runCase({ id: "parallel" }, () =>
      Promise.all([1, 2, 3, 4, 5].map((order_id) => tool("issue_refund")({ order_id, amount: 0.1 }))),
    );
    expect(done).toHaveLength(3);
    await lift();
    expect(await play("dR", 0.01)).toBe("d");
  });

  it("on a total counts amounts smaller than a millionth", async () => {
    const { play } = await guarded(await newLedger(), { total: 0.000_001_2, per: "24h" });
    expect(await play("RRRR", 0.000_000_4)).toBe("RRR");
  });

  it("on a total counts only the actions of its period, by the ledger's clock", async () => {
    const { play } = await guarded(await newLedger(), { total: 100, per: "1ms" });
    expect(await play("R", 60)).toBe("R");
    await sleep(5);
    expect(await play("R", 60)).toBe("R");
  });

  it("on a window starts afresh after a resume that falls between two calls of one run", async () => {
    const { agent, ledger, tool, done, lift } = await guarded(await newLedger(), { window: 2, above: 0.5 });
    await agent.runCase({ id: "T-1" }, async () => {
      await tool("issue_refund")({ order_id: 1, amount: 1 });
      await kill(ledger, "support", ANN);
      await lift();
      await tool("issue_refund")({ order_id: 2, amount: 1 });
    });
    expect(done).toHaveLength(2);
  });

  it("on drift follows the signed detector", async () => {
    const { play, lift } = await guarded(
      await newLedger(),
      { false_alarm_every: 100 },
      { detectors: { wire: { up: 1, down: 2, alarm: 3 } } },
    );
    expect(await play("dRRdRReR")).toBe("dRRdRRe");
    await lift();
    expect(await play("RRR")).toBe("RR");
  });

  it("on drift trips at once if the sign-off has no detector for it", async () => {
    expect(await (await guarded(await newLedger(), { false_alarm_every: 100 })).play("dR")).toBe("d");
  });

  it("on refuted writes stops the next action of its tools", async () => {
    const { play, ledger, lift } = await guarded(await newLedger(), { refuted: 2 });
    const found = async (finding) =>
      recordFinding(ledger, await noteWrite(ledger, { agent: "support", method: "POST", path: "/refunds" }), {
        finding,
        reasons: [],
      });
    for (const finding of ["REFUTED", "UNCERTAIN", "CONFIRMED"]) await found(finding);
    expect(await play("R")).toBe("R");
    await found("REFUTED");
    expect(await play("dR")).toBe("d");
    await lift();
    expect(await play("R")).toBe("R");
  });
});

it("a total forgets each action when its period has passed, and not when the clock steps back", async () => {
  const { play } = await guarded(undefined, { total: 100, per: "24h" });
  const start = Date.now();
  const at = (hours) => vi.setSystemTime(start + hours * 3_600_000);
  for (const hours of [0, 12, 25]) {
    at(hours);
    expect(await play("R", 45)).toBe("R");
  }
  at(0);
  expect(await play("R", 45)).toBe("");
});

/** Whether the last of these amounts trips a total, when the period began at the tally `before`. */
function tripsTotal(total, amounts, before = NO_COUNTERS) {
  const wires = [{ ...REFUNDS, kind: "total", total, per: 1 }];
  const claim = (exposure) => ({ release: "r", tool: "issue_refund", exposure, detectors: {} });
  const after = amounts.reduce((tally, amount) => countersAfter(wires, tally, claim(amount)), before);
  const history = { tally: after, recent: new Map(), before: new Map([["wire", before]]), refuted: 0 };
  return tripsOf(wires, history, claim(0), after).length > 0;
}

it("a total admits exactly its limit and not one unit more, at any scale and after any history", () => {
  const units = fc.array(fc.integer({ min: 1, max: 1e13 }), { minLength: 1, maxLength: 50 });
  fc.assert(
    fc.property(units, fc.constantFrom(0, 2, 3, 8, 18), fc.bigInt(0n, 10n ** 30n), (amounts, decimals, earlier) => {
      const inUnits = (count) => Number(`${count}e-${decimals}`);
      const total = inUnits(amounts.reduce((sum, amount) => sum + amount));
      const before = { exposure: { issue_refund: String(earlier) }, levels: {} };
      expect(tripsTotal(total, amounts.map(inUnits), before)).toBe(false);
      expect(tripsTotal(total, [...amounts, 1].map(inUnits), before)).toBe(true);
    }),
    { seed: 12 },
  );
});

it("a total goes on from a stored tally in millionths, and passes over binary noise in an amount", () => {
  const stored = { exposure: { issue_refund: "40000000" }, levels: {} };
  const claim = { release: "r", tool: "issue_refund", exposure: 0.1 + 0.2, detectors: {} };
  expect(countersAfter([], stored, claim).exposure).toEqual({ issue_refund: "40300000" });
});
