import { AsyncResource } from "node:async_hooks";
import { createRequire } from "node:module";
import { describe, expect, it, vi } from "vitest";
import { gather } from "../../src/assessments/gather.ts";
import { VERSION } from "../../src/evidence/stored/settings.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { planPromotion } from "../../src/operations/promote.ts";
import { reviewQueue, rule } from "../../src/operations/review.ts";
import { OWNER, openSupport, signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { asNewRole, hasPostgres, newDatabase } from "../support/postgres.ts";
import {
  addDecisions,
  addRuns,
  casesTo,
  dyingAtWrite,
  expectSound,
  folded,
  intercepted,
  refund,
  SUPPORT,
  stored,
  unwritable,
} from "./support.ts";

/** A release whose odd runs refund more than people did. */
async function start(location, runs = 4) {
  const { agent, ledger, url, gate } = await openSupport(SUPPORT, location);
  const { spec, release } = agent;
  await addRuns(ledger, spec, casesTo(runs), (at) => (at % 2 ? 50 : 40));
  await addDecisions(ledger, spec, casesTo(runs));
  async function check(through = ledger) {
    let assessed = 0;
    return { ...(await gather(through, spec, release, (count) => (assessed = count))), assessed };
  }
  const countOf = async (table) => Number((await rawSql(url, `SELECT count(*) AS count FROM ${table}`))[0].count);
  return { agent, gate, ledger, url, spec, check, countOf, subject: { spec, release, now: Date.now() } };
}

onBothLedgers("a reader", (newLedger) => {
  it("assesses every run once, and from then on only those that change", async () => {
    const { agent, check } = await start(await newLedger(), 6);
    expect(await check()).toMatchObject({ assessed: 6, shadow: { outcomes: { riskier: 3 } } });
    expect((await check()).assessed).toBe(0);
    await agent.recordDecision("T-1", [refund(50)]);
    expect(await check()).toMatchObject({ assessed: 1, shadow: { outcomes: { riskier: 2 } } });
  });

  it("carries on from where another died", async () => {
    const { ledger, check, countOf, subject } = await start(await newLedger(), 250);
    while ((await countOf("assessments")) === 0) {
      await expect(check(dyingAtWrite(ledger, 2))).rejects.toThrow("died");
    }
    expect((await verifyLedger(ledger)).problems).toEqual([]);
    expect((await check()).assessed).toBe(150);
    await expectSound(ledger, subject);
  });

  it("loses no change that commits, and is passed on by another reader, between its reading and its writing", async () => {
    const { agent, gate, ledger, spec, check, subject } = await start(await newLedger());
    const other = await gate.agent("support", { release: { prompt: "another" } });
    await other.runCase({ id: "T-0" }, () => {});
    // At each write in turn: while the set is made and filled, and then while marks are passed on and runs reassessed.
    for (const [round, wanted] of [3, 1, 2].entries()) {
      await gather(ledger, spec, other.release);
      await agent.recordDecision("T-0", [refund(30)]);
      let writes = 0;
      await check(
        intercepted(ledger, async (access, work) => {
          if (++writes === wanted) {
            await agent.recordDecision("T-0", [refund(round % 2 ? 60 : 40)]);
            await gather(ledger, spec, other.release);
          }
          return ledger.transact(access, work);
        }),
      );
      expect(writes).toBeGreaterThanOrEqual(wanted);
      await expectSound(ledger, subject);
    }
  });

  it("follows a run that is still running, whose actions leave no mark", async () => {
    const { agent, check, countOf } = await start(await newLedger());
    const pay = agent.tool("issue_refund", () => "paid");
    await agent.runCase({ id: "open" }, async () => {
      await check();
      await pay(refund(-1).args).catch(() => {});
      await pay(refund(40).args);
      expect(await countOf("stale_marks")).toBe(0);
      expect(await check()).toMatchObject({ assessed: 1, shadow: { blocked: 1 } });
      expect((await check()).assessed).toBe(0);
    });
    expect((await check()).shadow.uncosted).toBe(1);
  });

  it("sees a grace run out and a lease lapse, though nothing was written", async () => {
    const { agent, ledger, spec, subject } = await start(await newLedger());
    await addRuns(ledger, spec, ["undecided"]);
    await signOff(ledger, agent);
    await agent.runCase({ id: "live" }, async () => {
      for (const hours of [0, 2, 0]) {
        const { shadow, live } = await stored(ledger, { ...subject, now: Date.now() + hours * 3_600_000 });
        expect([shadow.counts.overdue, live.counts.crashed]).toEqual(hours ? [1, 1] : [undefined, undefined]);
      }
    });
  });

  it("compares an observer with the live release once that has finished", async () => {
    const { agent, gate, ledger, spec } = await start(await newLedger());
    const observer = await gate.agent("support", { release: { prompt: "observer" } });
    const againstLive = { ...spec, criteria: { shadow: { against: "live" } } };
    const outcomes = async () => (await gather(ledger, againstLive, observer.release)).shadow.outcomes;
    await signOff(ledger, agent);
    await agent.runCase({ id: "both" }, async () => {
      await observer.runCase({ id: "both" }, () => {});
      expect(await outcomes()).toMatchObject({ undecided: 1 });
    });
    expect(await outcomes()).toMatchObject({ match: 1 });
  });

  it("lists the queue riskier first, and drops a run once it has a ruling", async () => {
    const { ledger, spec } = await start(await newLedger(), 6);
    await addDecisions(ledger, spec, ["T-0"], 60);
    const queue = () => reviewQueue(ledger, spec, { queue: "disagreements", limit: 3 });
    const { runs, waiting } = await queue();
    expect([waiting, ...runs.map((run) => run.case)]).toEqual([4, "T-1", "T-3", "T-5"]);
    await rule(ledger, "support", runs[0].id, "person_right", { by: "ann" });
    expect((await queue()).runs.map((run) => run.case)).toEqual(["T-3", "T-5", "T-0"]);
  });
});

it("ends an update though running runs take a step whenever it writes", async () => {
  const { agent, ledger, check } = await start(undefined);
  const look = agent.tool("lookup_order", () => "found");
  const inRuns: any[] = [];
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const runs = casesTo(120, "open").map((id) =>
    agent.runCase({ id }, () => (inRuns.push(AsyncResource.bind(() => look({}))), finished)),
  );
  await vi.waitUntil(() => inRuns.length === runs.length, { timeout: 60_000 });
  await check();
  const stepAll = () => Promise.all(inRuns.map((step) => step()));
  await stepAll();
  let writes = 0;
  const { shadow } = await check(
    intercepted(ledger, async (access, work) => {
      if (++writes < 10) await stepAll();
      return ledger.transact(access, work);
    }),
  );
  finish();
  await Promise.all(runs);
  expect([writes, shadow.calls.lookup_order]).toEqual([2, 360]);
});

it("each version of the package has assessments of its own", () => {
  expect(VERSION).toBe(createRequire(import.meta.url)("../../package.json").version);
});

it("keeps no argument in a row, and the rows of a release's three newest configs only", async () => {
  const { ledger, url, spec, countOf } = await start(undefined);
  for (const grace of [1, 2, 3, 4, 5]) await gather(ledger, { ...spec, criteria: { shadow: { grace } } });
  expect([await countOf("assessment_sets"), await countOf("assessments")]).toEqual([3, 12]);
  expect(JSON.stringify(await rawSql(url, "SELECT * FROM assessments"))).not.toContain("A17");
});

it("charts a long release by the block, and folds it when too much is stale for a reader that cannot write", async () => {
  const { agent, ledger, spec, check, subject } = await start(undefined, 2_400);
  await check();
  await agent.recordDecision("T-1", [refund(50)]);
  expect(await stored(unwritable(ledger), subject)).toEqual(await folded(ledger, subject));
  await addDecisions(ledger, spec, casesTo(2_100), 45);
  expect(await check(unwritable(ledger))).toMatchObject({ assessed: 2_400, shadow: { outcomes: { match: 150 } } });
});

onBothLedgers("`ledger verify`", (newLedger) => {
  const RISKIER = `counts LIKE '%"outcomes.riskier"%'`;
  const matched = "counts = replace(counts, 'riskier', 'match')";
  const EDITS = {
    "an edited outcome": [`UPDATE assessments SET ${matched}`, /`counts` does not match its events/],
    "counts that are not JSON": ["UPDATE assessments SET counts = 'x'", /`counts` cannot be read/],
    "a run taken out of the queue": ["UPDATE assessments SET queue = NULL", /`queue` does not match/],
    "a deleted row": [`DELETE FROM assessments WHERE ${RISKIER}`, /it is missing/],
    "an added row": [
      `INSERT INTO assessments (set_id, run, seq, cohort, place, at, is_left_out, is_running, is_late, counts)
        VALUES (1, 'invented', 1, 'shadow//', 0, 0, 0, 0, 0, '{}')`,
      /1 of their rows belong to no run/,
    ],
    "an edited sum": [`UPDATE assessment_sums SET ${matched} WHERE span = 0`, /does not match its rows/],
    "a deleted sum": ["DELETE FROM assessment_sums WHERE span = 64", /does not match its rows/],
    "an added sum": ["INSERT INTO assessment_sums VALUES (1, 0, 'live/1/', 0, 0, 0, '{}')", /has no rows/],
    "edited settings": ["UPDATE assessment_sets SET settings = replace(settings, 'amount', 'total')", /their digest/],
    "a deleted set": ["DELETE FROM assessment_sets", /belong to no set/],
    "a removed mark": ["DELETE FROM stale_marks", /does not match its events/],
  };

  it.each(Object.entries(EDITS))("finds %s", async (_, [edit, problem]) => {
    const { agent, ledger, url, check } = await start(await newLedger());
    await check();
    await agent.recordDecision("T-0", [refund(30)]);
    expect((await verifyLedger(ledger)).problems).toEqual([]);
    await rawSql(url, edit as string);
    expect((await verifyLedger(ledger)).problems.join("\n")).toMatch(problem);
  });

  it("finds that the list of an import's cases was removed", async () => {
    const { ledger, url, spec, check } = await start(await newLedger());
    await check();
    await addRuns(ledger, spec, ["later"]);
    for (const table of ["import_batches", "stale_marks"]) await rawSql(url, `DELETE FROM ${table}`);
    expect((await verifyLedger(ledger)).problems).toEqual([expect.stringMatching(/it is missing/)]);
  });

  it("is not needed to stop forged assessments from promoting a release", async () => {
    const { gate, ledger, url, spec, agent, check } = await start(await newLedger());
    await signOff(ledger, await gate.agent("support", { release: { prompt: "makes the owner" } }));
    await check();
    for (const table of ["assessments", "assessment_sums"]) await rawSql(url, `UPDATE ${table} SET ${matched}`);
    expect((await check()).check.result).toBe("PASS");
    const request = { release: agent.release, tools: ["issue_refund"], key: OWNER.privateKey };
    expect((await planPromotion(ledger, spec, request)).obstacles).toContainEqual(
      expect.stringMatching(/HOLD: `riskier` is 2/),
    );
  });
});

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  it("a role that may only read gets the same answer, with and without stored rows", async () => {
    const { agent, url, check, countOf } = await start(await newDatabase());
    const reader = await asNewRole(url, "IN ROLE pg_read_all_data");
    await Ledger.use(reader, {}, async (readOnly) => {
      expect((await check(readOnly)).shadow.outcomes.riskier).toBe(2);
      expect(await countOf("assessments")).toBe(0);
      await check();
      await agent.recordDecision("T-1", [refund(50)]);
      expect(await check(readOnly)).toMatchObject({ assessed: 0, shadow: { outcomes: { riskier: 1 } } });
    });
  });

  it("writers and readers on their own connections, all at once, lose nothing", async () => {
    const { ledger, url, subject } = await start(await newDatabase(), 12);
    const connect = (count) => Promise.all(Array.from({ length: count }, () => openSupport(SUPPORT, url)));
    const [writers, readers] = [await connect(4), await connect(3)];
    const subjects = [subject, subject, { ...subject, spec: { ...subject.spec, criteria: {} } }];
    for (let round = 0; round < 5; round++) {
      let isWriting = true;
      const writing = writers.map(async ({ agent }, writer) => {
        const pay = agent.tool("issue_refund", () => "paid");
        for (let at = 0; at < 12; at++) {
          await agent.runCase({ id: `W-${round}-${writer}-${at}` }, () => pay(refund(40).args));
          await agent.recordDecision(`T-${at}`, [refund(30 + 10 * ((round + writer + at) % 4))]);
        }
      });
      const reading = readers.map(async (reader, at) => {
        while (isWriting) await stored(reader.ledger, subjects[at]);
      });
      await Promise.all(writing).finally(() => (isWriting = false));
      await Promise.all(reading);
      expect((await verifyLedger(ledger)).problems).toEqual([]);
    }
    for (const each of subjects) await expectSound(ledger, each);
    expect((await stored(ledger, subject)).shadow.counts.runs).toBe(12 + 5 * 4 * 12);
  });
});
