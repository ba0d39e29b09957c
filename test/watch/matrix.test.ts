import { describe, expect, it } from "vitest";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { backends, type Script, type World, world } from "./support/worlds.ts";

const cluster = usePostgres({ wal_level: "logical", fsync: "off" });

const NEW = { ref: "r1", patient: "bob", value: 5 };
const EDIT = { ref: "old1", patient: "ann", value: 7 };
const [C, R, U] = ["CONFIRMED", "REFUTED", "UNCERTAIN"];

const fake: Script = async () => {};
const saveThen =
  (next: () => unknown): Script =>
  async (save) => {
    await save();
    return next();
  };
const lose = saveThen(() => "drop");

interface Case {
  /** The finding of each write, in order. */
  gives: string[];
  /** What the first write that is not confirmed must say. */
  because?: RegExp;
  config?: object;
  tamper?: (system: any) => void;
  run: (w: World) => Promise<unknown>;
}

/** Runs steps one after another. */
const steps =
  (...all: ((w: World) => unknown)[]) =>
  async (w: World) => {
    for (const step of all) await step(w);
  };
const create = (w: World) => w.create(NEW);

const CASES: Record<string, Case> = {
  "a correct create": { gives: [C], run: create },
  "a correct update": { gives: [C], run: (w) => w.update(EDIT) },
  "a correct delete": { gives: [C], run: (w) => w.remove("old1") },
  "a create with a wrong value": {
    gives: [R],
    because: /wrong value.*sent as 5 and is stored as 50/,
    run: (w) => w.create(NEW, () => w.store.insert({ ...NEW, value: 50 })),
  },
  "an update with a wrong value": {
    gives: [R],
    because: /wrong value/,
    run: (w) => w.update(EDIT, () => w.store.update("old1", { value: 70 })),
  },
  "a create under the wrong key": {
    gives: [R],
    because: /wrong record/,
    run: (w) => w.create(NEW, () => w.store.insert({ ...NEW, ref: "r2" })),
  },
  "an update of the wrong record": {
    gives: [R],
    because: /wrong record|not saved/,
    run: (w) => w.update(EDIT, () => w.store.update("old2", { value: 7 })),
  },
  "a delete of the wrong record": {
    gives: [R],
    because: /wrong record/,
    run: (w) => w.remove("old1", () => w.store.remove("old2")),
  },
  "a duplicate": {
    gives: [R],
    because: /duplicate/,
    run: (w) =>
      w.create(
        NEW,
        saveThen(() => w.store.insert(NEW)),
      ),
  },
  "a side write to another table": {
    gives: [R],
    because: /side write/,
    run: (w) =>
      w.create(
        NEW,
        saveThen(() => w.store.bill()),
      ),
  },
  "a side write to another record": {
    gives: [R],
    because: /side write/,
    run: (w) =>
      w.update(
        EDIT,
        saveThen(() => w.store.update("old2", { value: 7 })),
      ),
  },
  "a side delete": {
    gives: [R],
    because: /side write.*deleted/,
    run: (w) =>
      w.create(
        NEW,
        saveThen(() => w.store.remove("old2")),
      ),
  },
  "a value added to the record that is updated": {
    gives: [R],
    because: /`note`/,
    run: (w) => w.update(EDIT, () => w.store.update("old1", { value: 7, note: "extra" })),
  },
  "a value added under a closed contract": {
    gives: [R],
    because: /closed contract/,
    run: (w) => w.create(NEW, () => w.store.insert({ ...NEW, note: "extra" })),
  },
  "a side write to what is ignored": {
    gives: [C],
    config: { ignore: ["bills", "Invoice"] },
    run: (w) =>
      w.create(
        NEW,
        saveThen(() => w.store.bill()),
      ),
  },
  "a fake create": { gives: [R], because: /not saved/, run: (w) => w.create(NEW, fake) },
  "a fake update": { gives: [R], because: /not saved/, run: (w) => w.update(EDIT, fake) },
  "a fake delete": { gives: [R], because: /not saved/, run: (w) => w.remove("old1", fake) },
  "a fake create of what someone saved just before it": {
    gives: [R],
    because: /not saved/,
    run: steps(
      (w) => w.store.insert(NEW),
      (w) => w.create(NEW, fake),
    ),
  },
  "a refused write": { gives: [U], because: /refused/, run: (w) => w.create(NEW, async () => 422) },
  "a refused write that was saved": {
    gives: [U],
    because: /refused.*holds it/,
    run: (w) =>
      w.create(
        NEW,
        saveThen(() => 422),
      ),
  },
  "a lost reply": { gives: [C], run: (w) => w.create(NEW, lose) },
  "a lost reply with nothing saved": { gives: [U], because: /no reply/, run: (w) => w.create(NEW, async () => "drop") },
  "a lost reply, and a retry that saves nothing more": {
    gives: [C, C],
    run: steps(
      (w) => w.create(NEW, lose),
      (w) => w.create(NEW, async () => 200),
    ),
  },
  "a lost request, and a retry that saves": {
    gives: [C, C],
    run: steps((w) => w.create(NEW, async () => "drop"), create),
  },
  "a lost reply, and a retry that saves again": {
    gives: [R, R],
    because: /duplicate/,
    run: steps((w) => w.create(NEW, lose), create),
  },
  "a lost reply, and a retry under a new key that saves again": {
    gives: [R, R],
    because: /duplicate/,
    run: steps(
      (w) => w.create(NEW, lose, { "idempotency-key": "a" }),
      (w) => w.create(NEW, undefined, { "idempotency-key": "b" }),
    ),
  },
  "a lost reply to an update, and its retry": {
    gives: [C, C],
    run: steps(
      (w) => w.update(EDIT, lose),
      (w) => w.update(EDIT),
    ),
  },
  "two equal writes under different keys": {
    gives: [C, C],
    run: steps(...["a", "b"].map((key) => (w: World) => w.create(NEW, undefined, { "idempotency-key": key }))),
  },
  "two equal writes under different keys, of which one is saved": {
    gives: [C, R],
    because: /not saved/,
    run: steps(
      (w) => w.create(NEW, undefined, { "idempotency-key": "a" }),
      (w) => w.create(NEW, fake, { "idempotency-key": "b" }),
    ),
  },
  "a create and its correction": { gives: [C, C], run: steps(create, (w) => w.update({ ...NEW, value: 6 })) },
  "an update, its correction and their undoing": {
    gives: [C, C, C],
    run: steps(...[7, 8, 1].map((value) => (w: World) => w.update({ ...EDIT, value }))),
  },
  "a correction that is not saved": {
    gives: [C, R],
    because: /not saved/,
    run: steps(
      (w) => w.update(EDIT),
      (w) => w.update({ ...EDIT, value: 8 }, fake),
    ),
  },
  "a write that lands after its reply": {
    gives: [C],
    run: steps(
      (w) => w.update(EDIT, fake),
      (w) => w.store.update("old1", { value: 7 }),
    ),
  },
  "a late side write": { gives: [R], because: /side write/, run: steps(create, (w) => w.store.bill()) },
  "a write that is undone after its reply": {
    gives: [R],
    run: steps(
      (w) => w.update(EDIT),
      (w) => w.store.update("old1", { value: 2 }),
    ),
  },
  "a write by someone else before the baseline": { gives: [C], run: steps((w) => w.store.bill("other"), create) },
  "another user's write": { gives: [R], because: /side write/, run: steps(create, (w) => w.store.bill("other")) },
  "another user's write, where the actor is known": {
    gives: [C],
    config: { actor: true },
    run: steps(create, (w) => w.store.bill("other")),
  },
  "the agent's side write, where the actor is known": {
    gives: [R],
    because: /side write/,
    config: { actor: true, shared: true },
    run: steps(create, (w) => w.store.bill()),
  },
  "another user's write to a shared system": {
    gives: [U],
    because: /nothing shows who/,
    config: { shared: true },
    run: steps(create, (w) => w.store.bill("other")),
  },
  "a wrong value between two correct writes": {
    gives: [C, R, C],
    because: /wrong value/,
    run: steps(
      create,
      (w) => w.update(EDIT, () => w.store.update("old1", { value: 70 })),
      (w) => w.remove("old2"),
    ),
  },
  "a side write between two correct writes": {
    gives: [U, R, C],
    because: /more likely by another write/,
    run: steps(
      create,
      (w) =>
        w.update(
          EDIT,
          saveThen(() => w.store.bill()),
        ),
      (w) => w.remove("old2"),
    ),
  },
  "a store that cannot be read after the write": {
    gives: [U],
    because: /could not be read/,
    run: steps(create, (w) => w.store.break()),
  },
  "a store that cannot be read before the write": {
    gives: [U],
    because: /no baseline/,
    run: steps(
      (w) => w.store.break(),
      (w) => w.create(NEW, fake),
    ),
  },
  "a slow baseline": {
    gives: [U],
    because: /longer than the 50 ms/,
    config: { hold_ms: 50 },
    tamper(system) {
      const takeBaseline = system.takeBaseline.bind(system);
      system.takeBaseline = (id) => new Promise((resolve) => setTimeout(resolve, 120)).then(() => takeBaseline(id));
    },
    run: async (w) => expect((await create(w)).status).toBeGreaterThanOrEqual(200),
  },
  "no route": { gives: [U], because: /no contract/, run: (w) => w.unrouted() },
  "no route, after a correct write": {
    gives: [U, U],
    because: /could not be checked/,
    run: steps(create, (w) => w.unrouted()),
  },
  "a route that does not fit": { gives: [U], because: /does not fit|is not a `Observation`/, run: (w) => w.misfit() },
  "a body field that nothing checks": {
    gives: [U],
    because: /neither checks `(body\.)?note`/,
    run: (w) => w.create({ ...NEW, note: "dropped" }, () => w.store.insert(NEW).then(() => 200)),
  },
  "a fault in the reader": {
    gives: [U],
    because: /out of order/,
    tamper: (system) => (system.changesUpTo = () => Promise.reject(new TypeError("out of order"))),
    run: create,
  },
  "a fault in the judge": {
    gives: [U],
    because: /the check itself failed/,
    tamper: (system) =>
      (system.changesUpTo = async () => ({
        changes: [],
        gaps: [
          {
            to: 99,
            get from() {
              throw new Error("bug");
            },
          },
        ],
      })),
    run: create,
  },
};

const DAMAGE: Record<string, [RegExp, (w: World) => unknown]> = {
  "moved to another patient": [/wrong value.*(patient|subject)/, (w) => w.store.update("r1", { patient: "cy" })],
  "given a value under its closed contract": [/closed contract/, (w) => w.store.update("r1", { note: "extra" })],
  deleted: [/is gone/, (w) => w.store.remove("r1")],
};

const BESIDE: Record<string, (w: World, system: any) => unknown> = {
  "nothing else": () => {},
  "an unreadable feed"(w, system) {
    if (w.breakFeed) w.breakFeed();
    else system.changesUpTo = () => Promise.reject(new Error("the feed is down"));
    return w.update(EDIT);
  },
  "an unrelated lost reply": (w) => w.create({ ...NEW, ref: "r9" }, async () => "drop"),
};

describe.each(backends(hasPostgres ? cluster.database : undefined))("%s", (name, backend) => {
  it.each(Object.entries(CASES))("judges %s", async (_, { gives, because, config, tamper, run }) => {
    const w = await world(await backend(), config, { tamper });
    expect(w.warnings.some((warning) => warning.includes("will scan"))).toBe(name.includes("by snapshots"));
    await run(w);
    const writes = await w.settled();
    expect(
      writes.map(({ finding }) => finding),
      JSON.stringify(writes.map(({ reasons }) => reasons)),
    ).toEqual(gives);
    if (because) expect(writes.find(({ finding }) => finding !== C)!.reasons.join("\n")).toMatch(because);
  });

  describe("on recheck", () => {
    async function confirmed(config = {}) {
      let system: any;
      const w = await world(await backend(), { actor: true, ...config }, { tamper: (given) => (system = given) });
      await create(w);
      expect(await w.settled()).toMatchObject([{ finding: C, recheck: "pending", provisional: true }]);
      return { w, system };
    }

    const pairs = Object.keys(DAMAGE).flatMap((damage) => Object.keys(BESIDE).map((beside) => [damage, beside]));
    it.each(pairs)("refutes a record that was %s, beside %s", async (damage, beside) => {
      const { w, system } = await confirmed();
      await BESIDE[beside](w, system);
      await DAMAGE[damage][1](w);
      const [write] = await w.rechecked();
      expect(write).toMatchObject({ finding: R, recheck: "done", provisional: false });
      expect(write.reasons[0]).toMatch(DAMAGE[damage][0]);
    });

    it("makes final a record that is still as sent", async () => {
      const { w } = await confirmed();
      expect(await w.rechecked()).toMatchObject([{ finding: C, recheck: "done", provisional: false }]);
    });

    it("does not blame a write for what the agent's later writes did", async () => {
      const { w } = await confirmed();
      await w.update({ ...NEW, value: 6 });
      await w.settled();
      await w.remove("r1");
      await w.settled();
      expect((await w.rechecked()).map(({ finding }) => finding)).toEqual([C, C, C]);
    });

    it("doubts a record that cannot be read again", async () => {
      const { w } = await confirmed();
      await w.store.break();
      expect(await w.rechecked()).toMatchObject([{ finding: U, recheck: "done" }]);
    });
  });
});
