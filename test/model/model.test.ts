import fc from "fast-check";
import { expect, test } from "vitest";
import { Ledger } from "../../src/ledger/ledger.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { sequences } from "./moves.ts";
import { CARD_PREFIX, WRITES } from "./shop.ts";
import { World } from "./world.ts";

// For a longer search: MODEL_SEQUENCES=500 MODEL_SEED=7 npx vitest run test/model
const SEQUENCES = Number(process.env.MODEL_SEQUENCES ?? 40);
const SEED = Number(process.env.MODEL_SEED ?? 1);
const SHRINK_MS = 20_000;

const START = [{ verb: "go back to full authority" }];
/** Long enough for every lease and approval to run out. */
const END = [{ verb: "wait an hour" }, { verb: "wait an hour" }];

/** A search that never came to these has shown little. */
const MUST_SEE = [
  ...WRITES.map((tool) => `real ${tool}`),
  ...["duplicate", "approval_required", "rejected", "killed"].map((code) => `live call refused (${code})`),
  "approval accepted",
  "live run completed (handoff)",
  "run of an erased case refused",
  "shadow call answered",
  "woken",
];

onBothLedgers("random sequences of deliveries, crashes and what people do", (newLedger) => {
  test("break no promise", { timeout: 120_000 + SEQUENCES * 10_000 }, async () => {
    const url = await newLedger();
    const seen: Record<string, number> = {};
    const count = (event: string) => {
      seen[event] = (seen[event] ?? 0) + 1;
    };
    const erased = new Set<string>();
    let agents = 0;
    let failedAt: number | undefined;

    const property = fc.asyncProperty(sequences, async ({ hasComputedArgument, moves }) => {
      // Passing from here on ends the shrinking with the smallest failure so far.
      if (failedAt !== undefined && performance.now() - failedAt > SHRINK_MS) return;
      const ledger = await Ledger.open(url, { create: true });
      const world = new World(ledger, `shop-${++agents}`, hasComputedArgument, count);
      try {
        for (const move of [...START, ...moves, ...END]) await world.play(move);
        await world.checkPrivacy();
        for (const customer of world.erased) erased.add(customer);
      } catch (error: any) {
        failedAt ??= performance.now();
        throw new Error(`${error.message}\n${world.story.join("\n")}`, { cause: error });
      } finally {
        await world.close();
      }
    });
    const { failed, errorInstance, numRuns } = await fc.check(property, {
      numRuns: SEQUENCES,
      seed: SEED,
      unbiased: true,
    });
    if (failed) throw new Error(`sequence ${numRuns} of seed ${SEED} failed`, { cause: errorInstance });

    if (process.env.MODEL_SEQUENCES) console.info(JSON.stringify(seen, Object.keys(seen).sort(), 2));
    expect(Object.keys(seen)).toEqual(expect.arrayContaining(MUST_SEE));
    expect((await Ledger.use(url, {}, (ledger) => verifyLedger(ledger))).problems).toEqual([]);
    const events = (await rawSql(url, "SELECT * FROM events")).map((row) => JSON.stringify(row));
    expect(events.filter((event) => event.includes(CARD_PREFIX))).toEqual([]);
    const customers = new Set(events.flatMap((event) => event.match(/<shop-\d+ T-\d+>/g) ?? []));
    expect(customers.size).toBeGreaterThan(0);
    expect([...customers].filter((customer) => erased.has(customer))).toEqual([]);
  });
});
