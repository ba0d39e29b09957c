import { expect } from "vitest";
import { Exposures } from "../../src/assessments/exposures.ts";
import { ProseQueue } from "../../src/assessments/prose-sample.ts";
import { QueueHead } from "../../src/assessments/queue.ts";
import { foldRuns, readStored } from "../../src/assessments/read.ts";
import { Series } from "../../src/assessments/series.ts";
import { Totals } from "../../src/assessments/totals.ts";
import { ShadowgateError } from "../../src/base/errors.ts";
import { Tally } from "../../src/evidence/criteria/tally.ts";
import { importDecisions, importRuns } from "../../src/gate/record/import.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";

export const SUPPORT = {
  release: { model: "scripted" },
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: { exposure: "args.amount", allow: "args.amount > 0", approve: "args.amount > 100" },
    escalate: { effect: "handoff" },
  },
  live_tools: ["issue_refund", "escalate"],
  criteria: { shadow: { cases: 1, agreement: 0.5, grace: "1h" }, canary: { cases: 1 } },
};

export const refund = (amount, note?) => ({
  tool: "issue_refund",
  args: { order_id: "A17", amount, ...(note && { note }) },
});

async function* records(ids, fieldsOf) {
  for (const [at, id] of ids.entries()) yield { place: "test", case: id, ...fieldsOf(at) };
}

export const addRuns = (ledger, spec, ids, amountOf: (at: number) => number = () => 40) =>
  importRuns(
    ledger,
    spec,
    records(ids, (at) => ({ cost: 0.1, calls: [refund(amountOf(at))] })),
  );

export const addDecisions = (ledger, spec, ids, amount = 40, note?) =>
  importDecisions(
    ledger,
    spec,
    records(ids, () => ({ source: "people", actions: [refund(amount, note)] })),
  );

export const casesTo = (count, prefix = "T") => Array.from({ length: count }, (_, at) => `${prefix}-${at}`);

/** The ledger with its writes passed through `transact`, to stop or delay a reader at a chosen point. */
export const intercepted = (ledger, transact) =>
  new Proxy(ledger, {
    get(target, name) {
      const value = name === "transact" ? transact : target[name];
      return typeof value === "function" ? value.bind(target) : value;
    },
  });

/** A stand-in for a replica. */
export const unwritable = (ledger) =>
  intercepted(ledger, () => Promise.reject(new ShadowgateError("ledger_unavailable", "it is read-only")));

/** Runs work up to its commit, and then fails, as a process that dies does. */
export const dyingAtWrite = (ledger, count) => {
  let writes = 0;
  return intercepted(ledger, (access, work) =>
    ledger.transact(access, function* () {
      const result = yield* work();
      if (++writes >= count) throw new Error("died");
      return result;
    }),
  );
};

const figuresOf = ({ counts, period }: Tally) => ({ counts, period });

function collectors(now) {
  const all = {
    totals: new Totals(),
    queue: new QueueHead("disagreements", 3),
    drawn: new ProseQueue({ criteria: { shadow: { prose_read: 2 } } }, 2),
    everyReworded: new ProseQueue({ criteria: { shadow: { prose_read: "all" } } }, 2),
    series: new Series("shadow"),
    exposures: new Exposures({ kind: "total", name: "daily", tools: ["issue_refund"], total: 1, per: 86_400_000 }, now),
  };
  const result = () => ({
    shadow: figuresOf(all.totals.ofMode("shadow")),
    live: figuresOf(all.totals.ofMode("live")),
    current: figuresOf(all.totals.of({ mode: "shadow", isCurrent: true })),
    queue: all.queue.runs(),
    prose: [all.drawn, all.everyReworded].map((prose) => ({ ...prose.sample, runs: prose.runs() })),
    charted: figuresOf(all.series.points.reduce((sum, point) => sum.join(point), new Tally())),
    exposure: all.exposures.sum,
  });
  return { list: Object.values(all), result };
}

export async function stored(ledger, subject) {
  const { list, result } = collectors(subject.now);
  await readStored(ledger, subject, list);
  return result();
}

/** The same figures from the events alone. The tallies are added up here, so that they owe nothing to a row. */
export async function folded(ledger, subject) {
  const { list, result } = collectors(subject.now);
  const [shadow, live, current] = [new Tally(), new Tally(), new Tally()];
  await foldRuns(ledger, subject, list, (assessment) => {
    const { mode, criteria } = assessment.run;
    (mode === "live" ? live : shadow).add(assessment);
    if (mode === "shadow" && criteria === subject.spec.digests.criteria) current.add(assessment);
  });
  return { ...result(), shadow: figuresOf(shadow), live: figuresOf(live), current: figuresOf(current) };
}

export async function expectSound(ledger, subject) {
  expect(await stored(ledger, subject)).toEqual(await folded(ledger, subject));
  expect((await verifyLedger(ledger)).problems).toEqual([]);
}
