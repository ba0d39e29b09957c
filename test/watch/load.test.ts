import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { until } from "./support/harness.ts";
import { backends, type Script, type World, world } from "./support/worlds.ts";

const cluster = usePostgres({ wal_level: "logical", fsync: "off" });

const WRITERS = 16;
// Real windows, which end while the writers go on.
const LIVE = { settle: "100ms", recheck: "0s" };

const FAULTS = ["wrong value", "wrong record", "duplicate", "side write", "fake success"] as const;
type Fault = (typeof FAULTS)[number] | "none";

function scriptOf(fault: Fault, { store }: World, reading: { ref: string; patient: string; value: number }): Script {
  return async (save) => {
    if (fault === "wrong value") await store.insert({ ...reading, value: -1 });
    else if (fault === "wrong record") await store.insert({ ...reading, ref: `not-${reading.ref}` });
    else if (fault !== "fake success") await save();
    if (fault === "duplicate") await store.insert(reading);
    if (fault === "side write") await store.bill();
  };
}

describe.each(backends(hasPostgres ? cluster.database : undefined))("%s, under 16 writers", (_, backend) => {
  it("confirms correct writes while the writers never pause", async () => {
    const w = await world(await backend(), LIVE);
    const isEnough = () => w.counts.CONFIRMED >= 100 || w.counts.writes >= 5_000;
    await Promise.all(
      Array.from({ length: WRITERS }, async (_, writer) => {
        for (let round = 0; !isEnough(); round += 1) {
          const reading = { ref: `w${writer}-${round}`, patient: "bob", value: round };
          await w.create(reading);
          await w.update({ ...reading, ref: round % 2 ? reading.ref : `w${writer}-0`, value: round + 1 });
        }
      }),
    );
    expect(w.counts.CONFIRMED).toBeGreaterThanOrEqual(100);
    await until(w.isJudged);
    const { counts, writes } = w.report();
    const reasons = writes.filter(({ finding }) => finding !== "CONFIRMED").map((write) => write.reasons);
    expect(counts.REFUTED, JSON.stringify(reasons.slice(0, 3))).toBe(0);
    expect(counts.CONFIRMED / counts.writes, JSON.stringify(reasons.slice(0, 3))).toBeGreaterThanOrEqual(0.99);
  });

  it("confirms no faulty write when faults are mixed in", async () => {
    const w = await world(await backend(), LIVE);
    const fault = fc.oneof(
      { weight: 5, arbitrary: fc.constant<Fault>("none") },
      { weight: 1, arbitrary: fc.constantFrom<Fault>(...FAULTS) },
    );
    const plans = fc.sample(fc.array(fault, { minLength: 10, maxLength: 10 }), WRITERS);
    const faulty = new Set<string>();
    await Promise.all(
      plans.map(async (plan, writer) => {
        for (const [round, planned] of plan.entries()) {
          const reading = { ref: `w${writer}-${round}`, patient: "bob", value: round % 2 };
          if (planned !== "none") faulty.add(reading.ref);
          await w.create(reading, scriptOf(planned, w, reading));
        }
      }),
    );
    await until(w.isJudged);
    const found = w.report().writes.filter(({ fields }) => faulty.has(/w\d+-\d+/.exec(fields[0].sent)![0]));
    expect(found.length).toBe(faulty.size);
    expect(found.length).toBeGreaterThan(10);
    expect(found.filter(({ finding }) => finding === "CONFIRMED")).toEqual([]);
  });
});
