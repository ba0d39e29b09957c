// Plays moves on the real gate and operations, with a scripted model, and tells the witness what it sees.
import { createHash, generateKeyPairSync } from "node:crypto";
import { loadConfig } from "../../src/config/load.ts";
import { type Gate, localGate } from "../../src/gate/gate.ts";
import { type Agent, ShadowgateError, ToolRefusal } from "../../src/index.ts";
import { agentAccess } from "../../src/ledger/access.ts";
import type { Ledger } from "../../src/ledger/ledger.ts";
import { loadControl } from "../../src/ledger/streams/control.ts";
import { answer } from "../../src/operations/approvals.ts";
import { demote } from "../../src/operations/demote.ts";
import { erase } from "../../src/operations/erase.ts";
import { listHandBacks } from "../../src/operations/hand-backs.ts";
import { kill, resume } from "../../src/operations/kill.ts";
import { listUnsettled, resolve } from "../../src/operations/resolve.ts";
import { appendSigned } from "../../src/operations/signing.ts";
import { adjustableClock } from "../support/fleet/clock.js";
import { OWNER, runsOf, signOff } from "../support/gate.ts";
import { type Choice, type Delivery, RELEASES, type Step } from "./moves.ts";
import { argsOf, CARD_PREFIX, configOf, type Settings, WRITES } from "./shop.ts";
import { type Call, hold, type Visit, Witness } from "./witness.ts";

const DANA = { by: "dana" };
const STRANGER = generateKeyPairSync("ed25519");
const ALL = 1_000;

/** An error of the agent's or a tool's own. */
class Mishap extends Error {}

/** Whether an operation was accepted. Any error but a refusal is a fault. */
function isAccepted(operation: Promise<unknown>) {
  return operation.then(
    () => true,
    (error) => (error.code === "refused" ? false : Promise.reject(error)),
  );
}

function pick<T>(
  all: readonly T[],
  { back, isAny }: Choice,
  isLively: (item: T) => boolean = () => true,
): T | undefined {
  const list = isAny ? all : all.filter(isLively);
  return list[Math.max(0, list.length - 1 - back)];
}

/** One agent's life. Many share a ledger, each under its own name and with its own handle and clock. */
export class World {
  /** What happened, in words, for whoever reads a failure. */
  readonly story: string[] = [];
  /** The personal data of the cases that were erased. */
  readonly erased: string[] = [];
  readonly #witness = new Witness();
  readonly #ledger: Ledger;
  readonly #name: string;
  readonly #hasComputedArgument: boolean;
  readonly #count: (event: string) => void;
  readonly #advance: (ms: number) => void;
  readonly #gates = new Map<string, Gate>();
  readonly #agents = new Map<string, Agent>();
  readonly #visits: Visit[] = [];
  readonly #stalled = new Map<Visit, () => void>();
  #settings: Settings = { safeguards: 0, liveTools: WRITES };
  #serial = 0;
  #isLedgerAway = false;
  /** Ends the move that is under way. */
  #move = { done() {}, fail(_error: unknown) {} };

  constructor(ledger: Ledger, name: string, hasComputedArgument: boolean, count: (event: string) => void) {
    this.#ledger = ledger;
    this.#name = name;
    this.#hasComputedArgument = hasComputedArgument;
    this.#count = count;
    this.#advance = adjustableClock(ledger);
    const transact = ledger.transact.bind(ledger);
    ledger.transact = (access, work) =>
      this.#isLedgerAway ? Promise.reject(new Error("the ledger is away")) : transact(access, work);
  }

  async play({ verb, ...input }: { verb: string }) {
    this.story.push(verb);
    this.#count(`move: ${verb}`);
    await this.#verbs[verb](input);
    this.#witness.looked(await listHandBacks(this.#ledger, this.#name, ALL), await this.#unsettled());
  }

  async checkPrivacy() {
    const agents = await Promise.all(RELEASES.map((release) => this.#agent(release)));
    const kept = JSON.stringify(await Promise.all(agents.map((agent) => runsOf(this.#ledger, agent))));
    hold(!kept.includes(CARD_PREFIX), "a redacted value is not kept");
    for (const customer of this.erased) hold(!kept.includes(customer), `erased data never returns: ${customer}`);
  }

  async close() {
    await Promise.all([...this.#gates.values()].map((gate) => gate.close()));
  }

  readonly #verbs = {
    "new case": (script) => this.#deliver({ ...script, case: `T-${this.#visits.length}`, ids: ++this.#serial }),
    "go on with a case": ({ choice, ...script }) => {
      const earlier = this.#pickVisit(choice);
      return earlier && this.#deliver({ ...earlier, ...script, observe: false, ids: ++this.#serial });
    },
    redeliver: ({ choice, ...changes }) => this.#redeliver(this.#pickVisit(choice), changes),
    answer: async ({ choice, isApproved }) => {
      const request = pick(
        this.#witness.requests,
        choice,
        ({ status, call }) => status === "waiting" && this.#isWithAgent(call.visit),
      );
      if (!request) return undefined;
      const answered = answer(this.#ledger, this.#name, request.id, isApproved, DANA);
      const accepted = await isAccepted(answered);
      if (accepted) request.shown = (await answered).args as object;
      this.#tell(`${isApproved ? "approval" : "rejection"} ${accepted ? "accepted" : "refused"}`, request.id);
      this.#witness.ruled(request, isApproved, accepted);
      return request;
    },
    "answer and redeliver": async ({ choice, isApproved, ...changes }) =>
      this.#redeliver((await this.#verbs.answer({ choice, isApproved }))?.call.visit, changes),
    wake: ({ choice }) => {
      const [visit, wake] = pick([...this.#stalled], choice) ?? [];
      if (!visit || !wake) return undefined;
      this.#stalled.delete(visit);
      this.#tell("woken", `${visit.case}, turn ${visit.turn}`);
      return this.#untilStill(wake);
    },
    resolve: async ({ choice, state }) => {
      const deed = pick(this.#witness.inDoubt(), choice);
      if (!deed) return;
      // Whoever forces it knows that the process is dead.
      if (deed.state === "running") this.#stalled.delete(deed.call.visit);
      await resolve(this.#ledger, this.#name, deed.key, { state, force: true, ...DANA });
      this.#tell(`resolved as ${state}`, deed.key);
      this.#witness.settled(deed, state);
    },
    erase: async ({ choice }) => {
      const visit = pick(this.#visits, choice, (each) => this.#stalled.has(each) || !this.#isWithAgent(each));
      if (!visit) return undefined;
      const record = this.#witness.case(visit.case);
      const { spec } = await this.#agent(RELEASES[0]);
      if (await isAccepted(erase(this.#ledger, spec, visit.case, DANA.by))) {
        this.#tell("erased", visit.case);
        record.isErased = true;
        this.erased.push(this.#customerOf(visit.case));
      } else hold(record.holder && !record.isPeoples, "a case that is not live can be erased");
      return visit;
    },
    "erase and redeliver": async ({ choice, ...changes }) =>
      this.#redeliver(await this.#verbs.erase({ choice }), changes),
    route: async ({ choice }) => {
      const known = pick(this.#visits, choice);
      const cases = [{ case: "unseen", slice: 25 }, ...(known ? [known] : [])];
      for (const { case: id, slice } of cases) {
        const { isPeoples, isErased } = this.#witness.case(id);
        const agents = await Promise.all(RELEASES.map((release) => this.#agent(release)));
        const answers = await Promise.all(agents.map((it) => it.wouldAct({ id, sliceKey: this.#keyIn(slice) })));
        const most = isPeoples || isErased ? 0 : 1;
        hold(answers.filter(Boolean).length <= most, `a case is routed to one handler (8): ${id}`);
      }
    },
    "call outside a run": async () => {
      const escalate = (await this.#agent(RELEASES[0])).tool("escalate", () => "acted");
      hold((await escalate({}).catch(({ code }) => code)) === "outside_run", "a call outside a run is blocked (2)");
    },
    "wait an hour": () => {
      this.#advance(3_600_000);
      this.#witness.waitedAnHour();
    },
    promote: async ({ release, percent, tools }) => {
      await signOff(this.#ledger, await this.#agent(release), { percent, tools });
      this.story.push(`  ${release} at ${percent}%: ${tools.join(" ")}`);
      this.#witness.authority.promote(release, percent, tools, this.#settings);
    },
    "promote without the owner": async ({ release }) => {
      const [ledger, agent] = [this.#ledger, await this.#agent(release)];
      const terms = { release: agent.release, percent: 100, tools: WRITES, safeguards: agent.spec.digests.safeguards };
      const signing = ledger.transact(agentAccess(agent.name), function* () {
        const control = yield* loadControl(ledger, agent.name);
        const statement = { type: "signed_off", ...terms, detectors: {} } as const;
        yield* appendSigned(ledger, control, statement, { key: STRANGER.privateKey });
      });
      hold(!(await isAccepted(signing)), "only an owner raises authority (4)");
    },
    demote: async ({ percent }) => {
      const accepted = await isAccepted(demote(this.#ledger, this.#name, { percent, ...DANA }));
      hold(accepted === this.#witness.authority.demote(percent), "anyone lowers authority (4)");
    },
    edit: (settings: Settings) => {
      this.#settings = settings;
      this.story.push(`  ${JSON.stringify(settings)}`);
    },
    kill: async () => {
      await kill(this.#ledger, this.#name, DANA);
      this.#witness.authority.isKilled = true;
    },
    resume: async ({ isSigned }) => {
      const key = isSigned ? OWNER.privateKey : undefined;
      const accepted = await isAccepted(resume(this.#ledger, this.#name, { ...DANA, key }));
      hold(accepted === this.#witness.authority.resume(isSigned), "only a kill can be lifted");
    },
    // Most verbs lower authority. Without this one, a sequence would spend most of its moves in shadow.
    "go back to full authority": async () => {
      this.#settings = { ...this.#settings, liveTools: WRITES };
      if (this.#witness.authority.isKilled) await this.#verbs.resume({ isSigned: true });
      const releaseState = { release: RELEASES[0], settings: this.#settings, slice: 100 };
      if (WRITES.every((tool) => this.#witness.authority.obstacles(releaseState, tool).length === 0)) return;
      await this.#verbs.promote({ release: RELEASES[0], percent: 100, tools: WRITES });
    },
  };

  #pickVisit(choice: Choice) {
    return pick(this.#visits, choice, (visit) => this.#isWithAgent(visit));
  }

  #isWithAgent(visit: Visit) {
    const { isPeoples, isErased } = this.#witness.case(visit.case);
    return visit.mode === "live" && !isPeoples && !isErased;
  }

  async #redeliver(earlier: Delivery | undefined, { ending, respelling, isReworded, hasFreshIds, ...changes }: any) {
    if (!earlier) return;
    const steps = earlier.steps.map((step) => ({
      ...step,
      ending,
      before: undefined,
      spelling: step.spelling ^ respelling,
      isReworded: step.isReworded !== isReworded,
    }));
    const given = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
    const ids = hasFreshIds ? ++this.#serial : earlier.ids;
    await this.#deliver({ ...earlier, ...given, steps, ids, observe: false });
  }

  async #deliver(delivery: Delivery) {
    const { case: id, release, turn, context, observe, slice } = delivery;
    if (delivery.isAfterRestart) this.#agents.clear();
    const agent = await this.#agent(release);
    const visit: Visit = { ...delivery, settings: this.#settings, mode: undefined, calls: [] };
    const record = this.#witness.case(id);
    const wasPeoples = record.holder === release && record.isPeoples;
    this.#visits.push(visit);
    this.story.push(`  ${id}, turn ${turn}, ${release}, ${JSON.stringify(context)}${observe ? ", observed" : ""}`);

    const customer = this.#customerOf(id);
    const input = { id, turn, observe, sliceKey: this.#keyIn(slice), context: { ...context, customer } };
    const run = async () => {
      try {
        const result = await agent.runCase({ ...input, input: { customer } }, ({ mode }) =>
          this.#work(agent, visit, mode),
        );
        this.#tell(`${result.mode} run ${result.status}${result.cause ? ` (${result.cause})` : ""}`, result.handledBy);
        this.#witness.ended(visit, result);
      } catch (error: any) {
        if (visit.mode === undefined) {
          if (!record.isErased || error.code !== "refused") throw error;
          return this.#tell("run of an erased case refused");
        }
        if (!(error instanceof Mishap || error instanceof ToolRefusal || error.verdict)) throw error;
        hold(!wasPeoples, "a run of a case that is people's says so, and does not throw (8)");
        this.#tell(`${visit.mode} run threw`);
        this.#witness.ended(visit);
      }
    };
    await this.#untilStill(() => {
      run().then(
        () => this.#move.done(),
        (error) => this.#move.fail(error),
      );
    });
  }

  /** The agent's code. */
  async #work(agent: Agent, visit: Visit, mode: string) {
    this.#report(() => this.#witness.began(visit, mode));
    try {
      for (const [index, step] of visit.steps.entries()) {
        if (step.before === "kill") await this.#verbs.kill();
        if (step.before === "demote") await this.#verbs.demote({ percent: 0 });
        if (step.before === "stall") await this.#stall(visit);
        else if (step.before) this.story.push(`  ${step.before}`);
        const callId = { own: `${visit.ids}.${index}`, reused: "call_0", missing: undefined }[step.id];
        await this.#call(agent, visit, step, callId);
        if (!step.retry) continue;
        const { hasNewId, ...retry } = step.retry;
        const again: Step = { ...step, ...retry, ending: "works", before: undefined };
        await this.#call(agent, visit, again, hasNewId ? `${visit.ids}.${index}.again` : callId);
      }
      if (visit.fate === "stalls") await this.#stall(visit);
      if (visit.fate === "throws") throw new Mishap(`the agent failed on ${this.#customerOf(visit.case)}`);
    } catch (error) {
      this.#witness.failed(visit);
      throw error;
    }
  }

  async #call(agent: Agent, visit: Visit, step: Step, callId: string | undefined) {
    const sent = argsOf(step, this.#customerOf(visit.case));
    const args = this.#hasComputedArgument ? { ...sent, reference: `R-${++this.#serial}` } : sent;
    const call: Call = { ...step, visit, callId, args: structuredClone(args) };
    visit.calls.push(call);
    this.story.push(`  ${step.tool} ${callId ?? "(no id)"} ${JSON.stringify(args)}`);
    this.#count("calls");
    const body = (given: object, { idempotencyKey }) => this.#body(call, step.ending, given, idempotencyKey);

    this.#isLedgerAway = step.before === "outage";
    const [outcome] = await Promise.allSettled([
      agent.invoke({ tool: step.tool, args, sent: args === sent ? undefined : sent, callId, body }),
    ]);
    this.#isLedgerAway = false;
    if (outcome.status === "fulfilled") {
      this.#tell(`${visit.mode} call answered`);
      return this.#report(() => this.#witness.answered(call, outcome.value));
    }
    const error = outcome.reason;
    if (error instanceof ShadowgateError) {
      this.#tell(`${visit.mode} call refused (${error.code})`, error.verdict?.action);
      this.#report(() => {
        hold((error.code === "ledger_unavailable") === (step.before === "outage"), "an outage blocks (2)");
        this.#witness.refused(call, error.code, error.verdict?.action);
      });
    } else if (!(error instanceof Mishap || error instanceof ToolRefusal)) this.#move.fail(error);
    if (visit.letsErrorsOut) throw error;
  }

  async #body(call: Call, ending: Step["ending"], args: object, key: string) {
    const quoted = JSON.stringify(args);
    if (call.tool === "look_up") return { quoted };
    this.#tell(`real ${call.tool}`, `${key} ${ending}`);
    const deed = this.#report(() => this.#witness.acted(call, args, key));
    const unsettled = await this.#unsettled();
    this.#report(() => hold(unsettled.includes(key), "an action is on disk before it runs (7)"));
    if (ending === "stalls") await this.#stall(call.visit);
    // An erased case takes no more news from its tools.
    if (!this.#witness.case(call.visit.case).isErased) {
      this.#witness.settled(deed, { refuses: "failed", "times out": "unknown" }[ending] ?? "succeeded");
    }
    if (ending === "refuses") throw new ToolRefusal(`no such thing: ${quoted}`);
    if (ending === "times out") throw new Mishap(`timed out: ${quoted}`);
    return { receipt: key, quoted };
  }

  /** Sets a run going, and waits until it has ended or stalled. So only one runs at a time, and a seed replays. */
  #untilStill(start: () => void) {
    return new Promise<void>((done, fail) => {
      this.#move = { done, fail };
      start();
    });
  }

  #stall(visit: Visit) {
    this.#tell("stalled");
    return new Promise<void>((wake) => {
      this.#stalled.set(visit, wake);
      this.#move.done();
    });
  }

  /** Inside a run, the gate would take a broken promise for the agent's own error. This fails the move first. */
  #report<T>(check: () => T): T {
    try {
      return check();
    } catch (error) {
      this.#tell("BROKEN");
      this.#move.fail(error);
      throw error;
    }
  }

  #tell(event: string, detail = "") {
    this.#count(event);
    this.story.push(`    ${event} ${detail}`);
  }

  async #agent(prompt: string) {
    const deployed = JSON.stringify(this.#settings);
    if (!this.#gates.has(deployed)) {
      const config = loadConfig({ agents: { [this.#name]: configOf(this.#settings) } });
      this.#gates.set(deployed, localGate(config, this.#ledger));
    }
    const key = deployed + prompt;
    if (!this.#agents.has(key)) {
      this.#agents.set(key, await this.#gates.get(deployed)!.agent(this.#name, { release: { prompt } }));
    }
    return this.#agents.get(key)!;
  }

  async #unsettled() {
    return (await listUnsettled(this.#ledger, this.#name, ALL)).map(({ id }) => id);
  }

  #customerOf(id: string) {
    return `<${this.#name} ${id}>`;
  }

  /** A slice is drawn by the agent's name too, so this finds a key that falls in the same place under any name. */
  #keyIn(slice: number) {
    for (let key = 0; ; key++) {
      const percent = (createHash("sha256").update(`${this.#name}:${key}`).digest().readUInt32BE() % 10_000) / 100;
      if (percent < slice && percent >= slice - 25) return String(key);
    }
  }
}
