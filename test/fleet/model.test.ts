import fc from "fast-check";
import { expect, test } from "vitest";
import { Ledger } from "../../src/ledger/ledger.ts";
import { verifyLedger } from "../../src/ledger/verify.ts";
import { answer } from "../../src/operations/approvals.ts";
import { readControl } from "../../src/operations/control.ts";
import { demote } from "../../src/operations/demote.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { listUnsettled, resolve } from "../../src/operations/resolve.ts";
import { adjustableClock } from "../support/fleet/clock.js";
import { OWNER, signOff } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { type Delivery, type Fate, Reference } from "./reference.ts";
import { DANA, isAccepted, System } from "./system.ts";

/** Set `MODEL_SEQUENCES` for a longer search. */
const SEQUENCES = Number(process.env.MODEL_SEQUENCES ?? 10);

const mostly = <T>(usual: T, ...others: T[]) =>
  fc.oneof({ weight: 5, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary: fc.constantFrom(...others) });
const release = mostly("first prompt", "edited prompt");
const fate = fc.oneof(
  fc.constant<Fate>("works"),
  fc.constantFrom<Fate>(
    "tool refuses",
    "tool times out",
    "agent throws",
    "crash before the call",
    "crash in the tool",
    "crash after the call",
  ),
);
const meanwhile = fc.option(fc.constantFrom("kill", "demote"), { nil: undefined, freq: 2 });
const details = { turn: fc.nat(2), order: fc.constantFrom("A", "B"), amount: fc.constantFrom(40, 60, 320, 400) };
/** Counts back from the newest of a list. */
const back = fc.nat(2);
const step = (verb: string, weight: number, fields = {}) => ({
  weight,
  arbitrary: fc.record({ verb: fc.constant(verb), ...fields }),
});

const steps = fc.array(
  fc.oneof(
    step("new case", 8, { release, fate, ...details }),
    step("redeliver", 8, { back, fate }),
    step("go on with a case", 10, { back, fate, ...details }),
    step("redeliver", 2, { back, fate, release }),
    step("redeliver", 1, { back, fate, meanwhile }),
    step("answer", 4, { back, isApproved: fc.boolean() }),
    step("take up a request", 3, { back, fate }),
    step("approve and take up a request", 3, { back, fate }),
    step("resolve", 2, { back, state: fc.constantFrom("succeeded", "failed") }),
    step("wait an hour", 2),
    step("go back to full authority", 6),
    step("promote", 2, { release, percent: fc.constantFrom(50, 100) }),
    step("demote", 1, { percent: fc.constantFrom(0, 25) }),
    step("edit", 1, { safeguards: fc.nat(1), hasLiveTools: mostly(true, false) }),
    step("kill", 1),
    step("resume", 2, { isSigned: mostly(true, false) }),
  ),
  { minLength: 40, maxLength: 80, size: "max" },
);

/** Each verb acts on the model and on the real system, and holds their answers against each other. */
function verbsFor(model: Reference, system: System) {
  const { ledger } = system;
  const advance = adjustableClock(ledger);
  const deliveries: Delivery[] = [];
  const pick = (list: unknown[], back: number) => Math.max(0, list.length - 1 - back);

  async function deliver(delivery: Delivery) {
    deliveries.push({ ...delivery, meanwhile: undefined });
    const [expected, result] = [model.deliver(delivery), await system.deliver(model, delivery)];
    if (result) expect(result).toMatchObject(expected!);
  }
  async function again({ back, ...changes }) {
    if (deliveries.length > 0) await deliver({ ...deliveries[pick(deliveries, back)], ...changes });
  }

  const verbs = {
    "new case": (delivery) => deliver({ ...delivery, case: `T-${deliveries.length}` }),
    redeliver: again,
    "go on with a case": again,
    async answer({ back, isApproved }) {
      const index = pick(model.requests, back);
      if (!model.requests[index]) return;
      const answered = answer(ledger, "support", system.requests[index], isApproved, DANA);
      expect(await isAccepted(answered)).toBe(model.answer(model.requests[index], isApproved));
    },
    async "take up a request"({ back, fate }) {
      const request = model.requests[pick(model.requests, back)];
      const asked = deliveries.find((it) => ["case", "order", "amount"].every((key) => it[key] === request?.[key]));
      if (asked) await deliver({ ...asked, fate });
    },
    async "approve and take up a request"({ back, fate }) {
      await verbs.answer({ back, isApproved: true });
      await verbs["take up a request"]({ back, fate });
    },
    async resolve({ back, state }) {
      const index = pick(model.claims, back);
      if (!model.claims[index]) return;
      const resolved = resolve(ledger, "support", system.claims[index], { state, force: true, ...DANA });
      expect(await isAccepted(resolved)).toBe(model.resolve(model.claims[index], state));
    },
    "wait an hour"() {
      advance(3_600_000);
      model.waitAnHour();
    },
    async promote({ release, percent }) {
      await signOff(ledger, await system.agent(model, release), { percent, tools: ["issue_refund"] });
      model.promote(release, percent);
    },
    async demote({ percent }) {
      expect(await isAccepted(demote(ledger, "support", { percent, ...DANA }))).toBe(model.demote(percent));
    },
    edit: ({ safeguards, hasLiveTools }) => Object.assign(model, { safeguards, hasLiveTools }),
    async kill() {
      await kill(ledger, "support", DANA);
      model.isKilled = true;
    },
    async resume({ isSigned }) {
      const resumed = resume(ledger, "support", { ...DANA, key: isSigned ? OWNER.privateKey : undefined });
      expect(await isAccepted(resumed)).toBe(model.resume(isSigned));
    },
    // Most verbs lower authority. Without this one, a sequence would spend most of its steps in shadow.
    async "go back to full authority"() {
      model.hasLiveTools = true;
      await verbs.resume({ isSigned: true });
      await verbs.promote({ release: "first prompt", percent: 100 });
    },
  };
  return verbs;
}

async function expectSameState(model: Reference, { ledger, payments, claims, requests }: System) {
  const inDoubt = claims.filter((_, index) => ["running", "unknown"].includes(model.claims[index]?.state));
  expect({
    payments,
    requests: requests.length,
    handedBack: (await listHandBacks(ledger, "support", 1_000)).map((handBack) => handBack.case).sort(),
    unsettled: (await listUnsettled(ledger, "support", 1_000)).map(({ id }) => id).sort(),
    isKilled: (await readControl(ledger, "support")).kill !== undefined,
  }).toEqual({
    payments: model.payments,
    requests: model.requests.length,
    handedBack: model.handedBack(),
    unsettled: inDoubt.sort(),
    isKilled: model.isKilled,
  });
}

onBothLedgers("random sequences of deliveries, crashes and what people do", (newLedger) => {
  test("end as the reference model says, after every step", { timeout: SEQUENCES * 60_000 }, async () => {
    const seen = { payments: 0, approvedPayments: 0, handBacks: 0 };
    const property = fc.asyncProperty(steps, async (sequence) => {
      const [model, system] = [new Reference(), new System(await Ledger.open(await newLedger(), { create: true }))];
      const verbs = verbsFor(model, system);
      const [first, last] = [{ verb: "go back to full authority" }, { verb: "wait an hour" }];
      const taken: string[] = [];
      try {
        for (const { verb, ...input } of [first, ...sequence, last, last]) {
          taken.push(`${verb} ${JSON.stringify(input)}`);
          await verbs[verb](input);
          await expectSameState(model, system);
        }
        expect((await verifyLedger(system.ledger)).problems).toEqual([]);
      } catch (error) {
        // Shrinking needs a new ledger for each try. The steps up to the first difference are nearly as telling.
        console.error(taken.join("\n"));
        throw error;
      } finally {
        await system.close();
      }
      seen.payments += model.payments.length;
      seen.approvedPayments += model.requests.filter(({ status }) => status === "used").length;
      seen.handBacks += model.handedBack().length;
    });
    await fc.assert(property, { numRuns: SEQUENCES, endOnFailure: true, unbiased: true });
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(0);
  });
});
