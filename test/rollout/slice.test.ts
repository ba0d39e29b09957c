import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { bucketOf, isInSlice } from "../../src/rollout/slice.ts";
import { liveSupport } from "../gate/live-support.ts";
import { ROOT } from "../support/scratch.ts";

it("gives the buckets that the docs publish", () => {
  const vectors = [
    ...readFileSync(join(ROOT, "docs/rollout.md"), "utf8").matchAll(/^\| `(\w+)` +\| `(.+?)` +\| (\d+) +\|$/gm),
  ];
  expect(vectors).toHaveLength(4);
  for (const [, agent, key, bucket] of vectors) expect(bucketOf(agent, key)).toBe(Number(bucket));
});

it("takes exactly its share of the buckets, also at a percent that a double cannot hold", () => {
  const buckets = Array.from({ length: 10_000 }, (_, bucket) => bucket);
  expect([0.07, 15, 100].map((percent) => buckets.filter((bucket) => isInSlice(bucket, percent)).length)).toEqual([
    7, 1_500, 10_000,
  ]);
});

it("keeps all the cases of one slice key on the same side", async () => {
  const { agent } = await liveSupport(undefined, {}, { percent: 50 });
  const modes = new Set();
  for (let customer = 0; customer < 12; customer++) {
    const sliceKey = `customer-${customer}`;
    const expected = bucketOf("support", sliceKey) < 5_000 ? "live" : "shadow";
    for (const id of [`${customer}a`, `${customer}b`]) {
      expect(await agent.wouldAct({ id, sliceKey })).toBe(expected === "live");
      expect((await agent.runCase({ id, sliceKey }, () => {})).mode).toBe(expected);
    }
    modes.add(expected);
  }
  expect(modes.size).toBe(2);
});
