import fc from "fast-check";
import { expect, it } from "vitest";
import { ShadowgateError } from "../../src/base/errors.ts";
import { RULINGS } from "../../src/base/words.ts";
import { importDecisions } from "../../src/gate/record/import.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { noteWrite, recordFinding } from "../../src/ledger/streams/writes.ts";
import { answer, listApprovals } from "../../src/operations/approvals.ts";
import { erase } from "../../src/operations/erase.ts";
import { applyRetention, planRetention } from "../../src/operations/retention.ts";
import { reviewQueue, rule, runOfCase } from "../../src/operations/review.ts";
import { openSupport, signOff } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import {
  addDecisions,
  addRuns,
  casesTo,
  dyingAtWrite,
  expectSound,
  folded,
  refund,
  SUPPORT,
  stored,
  unwritable,
} from "./support.ts";

const SEEDS = Number(process.env.SEEDS ?? 2);
const STEPS = 240;
const PRUNE_EVERY = 90;
const HOUR = 3_600_000;

const withRefund = (more) => ({
  ...SUPPORT,
  tools: { ...SUPPORT.tools, issue_refund: { ...SUPPORT.tools.issue_refund, ...more } },
});

const PROSE = { prose: ["note"], normalize: { order_id: ["case", 'value.replace("-", "")'] } };
const WORDY = withRefund({ compare: PROSE, facts: { rate: "1.0" }, exposure: "args.amount * facts.rate" });

/** More configs than a release keeps sets for. */
const CONFIGS = [
  WORDY,
  withRefund({ compare: { tolerance: { amount: 15 } } }),
  withRefund({ failed: 'result == "refused"' }),
  { ...SUPPORT, tools: { ...SUPPORT.tools, escalate: { effect: "read" } }, live_tools: ["issue_refund"] },
  { ...SUPPORT, criteria: { shadow: { cases: 1, against: "live" } } },
];

/** Three releases on one ledger: that of imports, one that is live for most cases, and one that only observes. */
async function start(url) {
  const specs: any[] = [];
  for (const config of CONFIGS) specs.push((await openSupport(config)).agent.spec);
  const { agent: imported, ledger, gate } = await openSupport(WORDY, url);
  const signed = await gate.agent("support", { release: { prompt: "signed" } });
  const observer = await gate.agent("support", { release: { prompt: "observer" } });
  await signed.runCase({ id: "first" }, () => {});
  await signOff(ledger, signed, { percent: 60 });
  return {
    ledger,
    specs,
    spec: specs[0],
    agents: [signed, observer, imported],
    keys: [],
    writes: [],
    open: [],
    pruned: 0,
    reworded: 0,
    generation: 0,
  } as any;
}

async function act({ keys }, agent, { amount, pick }) {
  const pay = agent.tool("issue_refund", (_, { idempotencyKey }) => {
    keys.push(idempotencyKey);
    return pick % 5 === 0 ? "refused" : "paid";
  });
  await (pick % 7 === 0
    ? agent.tool("escalate", () => "done")({})
    : pay(refund(amount, oneOf(["Sorry", "Done", undefined], pick)).args)
  ).catch(() => {});
}

const oneOf = (list, pick) => list[pick % list.length];

const subjectOf = ({ specs, agents }, { config, release, hours }) => ({
  spec: specs[config],
  release: agents[release].release,
  now: Date.now() + hours * HOUR,
});

const STEP_KINDS = {
  async run(world, step) {
    const agent = world.agents[step.release];
    await agent.runCase({ id: step.id, turn: `turn ${step.pick % 2}` }, async (run) => {
      await act(world, agent, step);
      if (step.pick % 3 === 0) run.addCost(0.1 * (step.pick % 4));
      if (step.pick % 11 === 0) throw new ShadowgateError("refused", "the agent crashed");
    });
  },
  /** The run waits for `goOn`. One that never goes on is the run of a process that died. */
  async leaveRunning(world, step) {
    const agent = world.agents[step.release];
    await new Promise((isWaiting) => {
      let stepped: any = isWaiting;
      const run = agent.runCase({ id: step.id }, async () => {
        for (;;) {
          const next: any = await new Promise((resume) => stepped(world.open.push(resume)));
          stepped = next.stepped;
          if (next.step.pick % 2 === 0) return;
          await act(world, agent, next.step);
        }
      });
      void run.catch(() => {}).then(() => stepped());
    });
  },
  async goOn({ open }, step) {
    const [resume] = open.splice(step.pick % Math.max(open.length, 1), 1);
    if (resume) await new Promise((stepped) => resume({ step, stepped }));
  },
  decide: ({ agents }, { id, amount }) => agents[0].recordDecision(id, [refund(amount, "Refunded")]),
  async rule({ ledger, agents }, { id, release, pick }) {
    const run = await runOfCase(ledger, "support", id, agents[release].release);
    await rule(ledger, "support", run, oneOf(RULINGS, pick), { by: "ann" });
  },
  async approve({ ledger }, { pick }) {
    const [request] = await listApprovals(ledger, "support", 1);
    if (request) await answer(ledger, "support", request.id, pick % 2 === 0, { by: "ann" });
  },
  async noteWrite({ ledger, keys, writes }, { pick }) {
    writes.push(
      await noteWrite(ledger, { agent: "support", method: "POST", path: "/", idempotencyKey: oneOf(keys, pick) }),
    );
  },
  async find({ ledger, writes }, { pick }) {
    const judged = {
      finding: oneOf(["CONFIRMED", "REFUTED", "UNCERTAIN"], pick),
      recheck: oneOf(["pending", "done"], pick),
    };
    if (writes.length > 0) await recordFinding(ledger, oneOf(writes, pick), { ...judged, reasons: [] });
  },
  erase: ({ ledger, specs }, { id, config }) => erase(ledger, specs[config], id, "ann"),
  async prune(world, { config }) {
    const { ledger, specs } = world;
    // It takes every closed case, so the steps that follow go on to new ones.
    const plan = await planRetention(ledger, specs[config], "prune", 0);
    world.pruned += (await applyRetention(ledger, specs[config], plan, { by: "ann" })).runs;
    world.generation++;
  },
  importRuns: ({ ledger, spec }, { id, amount, pick }) => addRuns(ledger, spec, [`I-${pick}`, id], () => amount),
  importDecisions: ({ ledger, spec }, { id, amount, pick }) => addDecisions(ledger, spec, [`I-${pick}`, id], amount),
  async importReworded({ ledger, spec, generation }, { pick }) {
    const ids = casesTo(4, `R${generation}-${pick}`);
    await addRuns(ledger, spec, ids);
    await addDecisions(ledger, spec, ids, 40, "Refunded");
  },
  async readProse({ ledger, spec, agents }, { pick }) {
    const [item] = (await reviewQueue(ledger, spec, { release: agents[2].release, queue: "prose", limit: 1 })).runs;
    if (item && pick % 4 > 0) await rule(ledger, "support", item.id, oneOf(RULINGS, pick), { by: "ann" });
    if (item && pick % 2 === 0) await erase(ledger, spec, item.case, "ann");
  },
  async importFails({ ledger, spec }, { id, amount }) {
    async function* cutShort() {
      yield { place: "test", case: id, source: "people", actions: [refund(amount)] };
      throw new Error("died");
    }
    await importDecisions(ledger, spec, cutShort());
  },
  writerDies: ({ ledger, spec }, { id }) => erase(dyingAtWrite(ledger, 1), spec, id, "ann"),
  readerDies: (world, step) => stored(dyingAtWrite(world.ledger, 1 + (step.pick % 4)), subjectOf(world, step)),
  async read(world, step) {
    for (const release of [0, 1, 2]) {
      const subject = subjectOf(world, { ...step, release });
      const figures = await stored(world.ledger, subject);
      expect(figures).toEqual(await folded(world.ledger, subject));
      world.reworded = Math.max(world.reworded, figures.prose[1]!.size);
    }
  },
  async readOnly(world, step) {
    const subject = subjectOf(world, step);
    expect((await verifyLedger(world.ledger)).problems).toEqual([]);
    expect(await stored(unwritable(world.ledger), subject)).toEqual(await folded(world.ledger, subject));
  },
};

const OFTEN = ["run", "run", "run", "run", "decide", "decide", "rule", "goOn", "read", "read", "readOnly"];

const steps = fc.record({
  kind: fc.constantFrom(...Object.keys(STEP_KINDS).filter((kind) => kind !== "prune"), ...OFTEN),
  number: fc.nat(11),
  release: fc.constantFrom(0, 0, 1, 2),
  config: fc.constantFrom(0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 4),
  amount: fc.constantFrom(40, 40, 30, 50, 200, -1),
  hours: fc.constantFrom(0, 0, 0.5, 2, 30),
  pick: fc.nat(29),
});

/** People and agents are refused some of what is drawn, such as a ruling on a case that has no run. */
function ignoreRefusal(error) {
  const isRefusal = error instanceof ShadowgateError && !error.code.startsWith("ledger_");
  if (!isRefusal && error.message !== "died") throw error;
}

onBothLedgers("stored assessments", (newLedger) => {
  it.each(Array.from({ length: SEEDS }, (_, seed) => seed))(
    "equal a full fold, whatever happens (seed %i)",
    async (seed) => {
      const world = await start(await newLedger());
      const done = new Set<string>();
      for (const [at, drawn] of fc.sample(steps, { seed, numRuns: STEPS, unbiased: true }).entries()) {
        const kind = at % PRUNE_EVERY === PRUNE_EVERY - 1 ? "prune" : drawn.kind;
        const step = { ...drawn, id: `T/${drawn.number + 9 * world.generation}` };
        await STEP_KINDS[kind](world, step).then(() => done.add(kind), ignoreRefusal);
      }
      expect(world.reworded).toBeGreaterThan(2);
      expect(world.pruned).toBeGreaterThan(0);
      for (const release of [0, 1, 2])
        await expectSound(world.ledger, subjectOf(world, { config: 0, release, hours: 0 }));
      expect(Object.keys(STEP_KINDS).filter((kind) => !done.has(kind) && !/Dies|Fails/.test(kind))).toEqual([]);
    },
  );
});
