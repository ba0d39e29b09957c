import { agentAccess, type LedgerAccess } from "../access.ts";
import { type Row, type Store, type StoreRequest, selectAll, sql, type Work } from "../stores/store.ts";
import { CONTROL } from "../streams/control.ts";
import { EVENTS, type EventRow, type Head } from "./chain.ts";
import { LEDGER_ID, Stream } from "./stream.ts";
import { eventWitness, type Witness, type Witnessing } from "./witness.ts";

/** A process that only reads would gather witnesses without end, so it keeps the newest. */
const MOST_WITNESSES = 10;

/** What one transaction has shown of the ledger. */
interface Sightings {
  /** The witnesses that it looked for. */
  checked: readonly Witness[];
  /** Read before it wrote anything, so they hold whether or not it commits. */
  readonly read: Witness[];
  /** The last event that it appended. */
  written?: EventRow;
}

/** Abandons a transaction whose agent must be killed first. */
class KillOwed extends Error {}

/**
 * Notices that the ledger is older than this process has seen it, and kills the agents that the process works for.
 *
 * Every step of an agent looks for a few witnesses, in the round trip of its first query. A copy of a ledger holds its
 * commits up to some point, so a step that finds them and then commits durably stands for them all, and for whatever it
 * read. One witness is therefore usual, and there are more only while steps overlap or only read.
 */
export class RollbackGuard {
  /** It changes only if the ledger's location comes to hold another ledger. */
  ledgerId: string;
  readonly #store: Store;
  #witnesses: readonly Witness[] = [];
  /** Counts the rollbacks found, so that overlapping steps that find the same one kill once. */
  #rollbacks = 0;
  readonly #agents = new Set<string>();
  /** The agents that are yet to be killed, each with the time of the newest thing known to be lost. */
  readonly #owed = new Map<string, number>();
  #killing: Promise<void> | undefined;

  constructor(store: Store, ledgerId: string) {
    this.#store = store;
    this.ledgerId = ledgerId;
  }

  /** A step that finds a rollback begins again after the kill, and so meets it as it would any other. */
  async transact<T>(access: LedgerAccess, work: () => Work<T>): Promise<T> {
    // Nothing may stand in the way of a kill, and the next step finds the rollback all the same.
    const agent = access.urgent ? undefined : access.agent;
    if (agent !== undefined) this.#agents.add(agent);
    for (;;) {
      if (agent !== undefined && this.#owed.size > 0) await (this.#killing ??= this.#killAll());
      try {
        return await this.#observe(access, (seen) => (agent === undefined ? work() : this.#check(agent, seen, work())));
      } catch (error) {
        if (!(error instanceof KillOwed)) throw error;
      }
    }
  }

  async #observe<T>(access: LedgerAccess, work: (seen: Sightings) => Work<T>): Promise<T> {
    let seen: Sightings = { checked: [], read: [] };
    try {
      const result = await this.#store.transact(access, () => {
        seen = { checked: [], read: seen.read };
        return sighted(work(seen), seen);
      });
      // Only a commit that is known to have happened counts: one whose reply was lost may not have.
      const written = access.durable && access.agent !== undefined ? seen.written : undefined;
      if (written) this.#remember([eventWitness(written)], seen.checked);
      else this.#remember(seen.read);
      return result;
    } catch (error) {
      this.#remember(seen.read);
      throw error;
    }
  }

  #remember(added: readonly Witness[], replaced: readonly Witness[] = []): void {
    if (added.length === 0) return;
    const all = [...added, ...this.#witnesses.filter((witness) => !replaced.includes(witness))];
    const distinct = new Map(all.map((witness) => [witness.query.values.join(), witness]));
    this.#witnesses = [...distinct.values()].sort((a, b) => b.at - a.at).slice(0, MOST_WITNESSES);
  }

  /** The work gets no answer until the witnesses are found. They were all committed before its first query is sent. */
  *#check<T>(agent: string, seen: Sightings, work: Work<T>): Work<T> {
    if (this.#owed.has(agent)) throw new KillOwed();
    const witnesses = (seen.checked = this.#witnesses);
    const rollbacks = this.#rollbacks;
    let step = work.next();
    if (witnesses.length > 0) {
      const own = !step.done && step.value.kind === "select" ? step.value.statements : undefined;
      const answers = yield* selectAll([...witnesses.map(({ query }) => query), ...(own ?? [])]);
      const lost = witnesses.find((_, index) => answers[index]?.length === 0);
      if (lost && rollbacks === this.#rollbacks) this.#owe(lost);
      if (lost) throw new KillOwed();
      if (own) step = work.next(answers.slice(witnesses.length));
    }
    while (!step.done) step = work.next(yield step.value);
    return step.value;
  }

  #owe({ at }: Witness): void {
    this.#rollbacks += 1;
    this.#witnesses = [];
    for (const agent of this.#agents) this.#owed.set(agent, at);
  }

  /** A kill that fails stays owed, so no step is taken until it is in the ledger. */
  async #killAll(): Promise<void> {
    try {
      for (const [agent, lostAt] of this.#owed) {
        await this.#observe({ ...agentAccess(agent), urgent: true }, () => this.#kill(agent, lostAt));
        this.#owed.delete(agent);
      }
    } finally {
      this.#killing = undefined;
    }
  }

  /** It needs only the stream's head, so a damaged stream does not stop it. */
  *#kill(agent: string, lostAt: number): Work<void> {
    const [[header], [head]] = (yield* selectAll<unknown>([
      LEDGER_ID,
      sql("SELECT seq, hash FROM streams WHERE stream = ?", `${CONTROL.prefix}/${agent}`),
    ])) as [{ id: string }[], Head[]];
    this.ledgerId = header?.id ?? this.ledgerId;
    const control = new Stream(this.ledgerId, CONTROL, agent);
    control.head = head ?? control.head;
    yield* control.append([{ type: "killed", by: "shadowgate", reason: reasonFor(lostAt) }]);
  }
}

/** Runs work as it is, and notes the witnesses that its statements give. */
function* sighted<T>(work: Work<T>, seen: Sightings): Work<T> {
  let step = work.next();
  while (!step.done) {
    const answer = yield step.value;
    note(step.value, answer, seen);
    step = work.next(answer);
  }
  return step.value;
}

function note(request: StoreRequest, answer: unknown, seen: Sightings): void {
  const appended = request.kind === "put" ? request.rows.findLast(({ table }) => table === EVENTS) : undefined;
  if (appended) seen.written = appended.row as EventRow & Row;
  if (request.kind !== "select" || seen.written) return;
  for (const [index, statement] of request.statements.entries()) {
    const witness = (statement as Witnessing).witness?.((answer as Row[][])[index] ?? []);
    if (witness) seen.read.push(witness);
  }
}

function reasonFor(lostAt: number): string {
  return (
    `the ledger was rolled back or replaced: it lacks what a running process saw written at ${new Date(lostAt).toISOString()}, ` +
    "and may lack more. Before you resume, reconcile it with your own systems: actions and cases given to people that " +
    "it has forgotten could be done again, and forgotten kills and demotions no longer hold"
  );
}
