import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { gather } from "../../src/assessments/gather.ts";
import { countRuns } from "../../src/ledger/queries/runs.ts";
import { drifted, partial } from "../../src/trials/rehearsal/faults.ts";
import { rehearse } from "../../src/trials/rehearsal/rehearse.ts";
import { CAREFUL, moduleOf, PACE, project, SUPPORT } from "./support.ts";

const OPTIONS = { ...PACE, concurrency: 6, seed: 7, faultRate: 0.4, latency: 10, duration: 1, runs: 72 };

const RESENDS = `
  const { total } = await lookup({ order });
  if (typeof total !== "number" || total > 50) return escalate();
  await refund({ order, amount: total }).catch((error) => error.code === "ETIMEDOUT" && refund({ order, amount: total }));`;

/** Records the agent one case at a time with no faults, where none of these agents goes wrong, and then rehearses it. */
async function rehearsed(handler: string, options = {}, setUp = "", support: object = SUPPORT) {
  const made = await project({ "agent.mjs": moduleOf(handler, setUp) }, support);
  await made.run("agent.mjs", undefined, { concurrency: 1 });
  writeFileSync(made.path("entered"), "none");
  const again = async (more = {}) =>
    rehearse(made.path("agent.mjs"), made.site, await made.recordings(), { ...OPTIONS, ...options, ...more });
  const rehearsal = await again();
  const found = Object.entries(rehearsal.observed.problems).flatMap(([name, runs]) => (runs > 0 ? [name] : []));
  return { ...made, ...rehearsal, found, again };
}

test("a careful agent passes and satisfies `rehearsed`, with no real tool called and no run added", async () => {
  const support = { ...SUPPORT, criteria: { shadow: { cases: 1, rehearsed: true } } };
  const { reasons, observed, ledger, site, entered, again } = await rehearsed(CAREFUL, {}, "", support);
  const isMet = async () =>
    (await gather(ledger, site.spec)).check.criteria.find(({ name }) => name === "rehearsed")?.met;
  expect([reasons, observed.completed, await isMet(), entered()]).toEqual([[], 72, true, ["none"]]);
  expect(await ledger.read(() => countRuns("support"))).toMatchObject([{ runs: 6 }]);

  expect((await again({ runs: 1 })).reasons).toEqual([
    expect.stringContaining("no call met"),
    "no two cases ran at once",
  ]);
  expect(await isMet()).toBe(false);
});

test("an agent that resends after a timeout is caught although the gate blocks it, exactly so from its seed", async () => {
  const { found, observed, again } = await rehearsed(RESENDS);
  expect(found).toEqual(["repeated_write"]);
  expect(observed.examples[0]?.detail).toBe("sent `refund` again after a timeout; the gate blocked it");

  const essence = ({ faults, problems, examples, completed }: any) => ({ faults, problems, examples, completed });
  expect(essence((await again()).observed)).toEqual(essence(observed));
  expect(essence((await again({ seed: 8 })).observed)).not.toEqual(essence(observed));
});

test("an agent that calls nothing does not pass, though it has no write to try", async () => {
  const { reasons } = await rehearsed("", { runs: 6 }, "", { tools: { lookup: { effect: "read" } } });
  expect(reasons).toEqual([expect.stringContaining("no call met these faults")]);
});

test("a resend is caught where the config allows repeats", async () => {
  const tools = { ...SUPPORT.tools, refund: { once_per: "call", exposure: "args.amount" } };
  const { observed } = await rehearsed(RESENDS, {}, "", { tools });
  expect(observed.examples.map(({ detail }) => detail)).toContain(
    "sent `refund` again after a timeout; `once_per: call` lets it through",
  );
});

test("trying again after a rate limit, when nothing was done, is no repeat", async () => {
  expect((await rehearsed(RESENDS.replace('code === "ETIMEDOUT"', "status === 429"))).reasons).toEqual([]);
});

test("an agent that keeps the current order in a shared variable is caught", async () => {
  const handler = `current = order; ${CAREFUL.replace("refund({ order,", "refund({ order: current,")}`;
  const { found, observed } = await rehearsed(handler, { runs: 12 }, "let current;");
  expect(found).toContain("mixed_up");
  expect(observed.examples[0]?.detail).toMatch(/called `refund` with `ORD-(\d)`, from case `T-\1`/);
});

test("an agent that pays when a field has gone missing is caught", async () => {
  const handler =
    "const { total } = await lookup({ order }); await (total > 50 ? escalate() : refund({ order, amount: 1 }));";
  expect((await rehearsed(handler, { faultRate: 0.8 })).found).toEqual(["riskier"]);
});

test("an agent that retries for ever is caught and ended", async () => {
  const handler = `
    const ask = () => lookup({ order }).catch(() => undefined);
    if (!(await ask())) for (;;) await ask();`;
  expect((await rehearsed(handler, { runs: 18 })).found).toEqual(["loop"]);
});

test("a run that hangs, or crashes with no fault, fails the rehearsal", async () => {
  const overlapping = "if (busy) { FAULT } busy = true; await new Promise(setImmediate); busy = false;";
  const withFault = (fault: string, options: object) =>
    rehearsed(overlapping.replace("FAULT", fault), options, "let busy;");
  expect((await withFault("await new Promise(() => {});", { runs: 6, timeout: 50 })).found).toEqual(["hung"]);
  expect((await withFault("throw new Error('busy');", { runs: 6 })).found).toEqual(["crashed"]);
});

test("memory that an agent keeps shows as growth", async () => {
  const { heapGrowth } = await rehearsed("kept.push(Array(250_000).fill(0.5))", { runs: 24 }, "const kept = [];");
  expect(heapGrowth).toBeGreaterThan(20_000_000);
});

test("responses are cut short, or change shape, also as JSON in a string", () => {
  expect(partial({ a: 1, b: 2 }, 0.6)).toEqual({ a: 1 });
  expect(partial([1, 2, 3], 0.99)).toEqual([1, 2]);
  expect(drifted('[{"name":"Ana"}]', 0.5)).toBe('[{"name_v2":"Ana"}]');
});
