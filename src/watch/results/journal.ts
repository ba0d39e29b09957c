import { asId } from "../../base/id.ts";
import { withoutCredentials } from "../../base/redact.ts";
import type { Finding, Recheck } from "../../base/words.ts";
import { countedAs } from "../../evidence/criteria/tally.ts";
import type { WriteJudgement } from "../../findings/verdict/objections.ts";
import type { ShownPath } from "../../findings/wording/formatter.ts";
import { withoutSecrets } from "../../findings/wording/path-secrets.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { erasedWrites, noteWrite, recordFinding } from "../../ledger/streams/writes.ts";
import { causeOf } from "../cause.ts";
import { WATCH_LIMITS } from "../limits.ts";

const PATH_LENGTH = 2_000;
const ERASED = "[erased]";

/** All that is kept of a write. It has no header, no query and no value that the contracts do not name. */
export interface JournalEntry {
  readonly at: number;
  readonly method: string;
  path: string;
  /** Resolves to its id in the ledger once it is durably noted. */
  readonly noted: Promise<string>;
  heldMs: number;
  status?: number;
  judgement: WriteJudgement;
  recheck: Recheck;
}

export type WriteCounts = Record<"writes" | "provisional" | Finding, number>;

export interface JournalOptions {
  readonly ledger: Ledger;
  readonly agent: string;
  /** Called when a write gets its finding, and when a recheck ends. */
  readonly onFinding: (entry: JournalEntry) => void;
  readonly warn: (message: string) => void;
}

/** What is known of a write, and never reported. */
interface EntryState {
  /** Its latest ledger operation. They run in order, and each resolves to the write's id. */
  last: Promise<string>;
  note(): Promise<string>;
  /** What was hidden of its path. A reason may quote it through a system's own error. */
  readonly secrets: readonly string[];
}

export function isProvisional({ judgement, recheck }: JournalEntry): boolean {
  return countedAs(judgement.finding, recheck) === "provisional";
}

/** The record of every write: in the ledger, and in memory for the report. */
export class Journal {
  /** Of all writes, listed or not. One that has no finding yet is `UNCERTAIN`. */
  readonly counts: WriteCounts = { writes: 0, CONFIRMED: 0, provisional: 0, REFUTED: 0, UNCERTAIN: 0 };
  readonly #options: JournalOptions;
  #entries: JournalEntry[] = [];
  readonly #states = new WeakMap<JournalEntry, EntryState>();
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #unsaved = new Set<JournalEntry>();

  constructor(options: JournalOptions) {
    this.#options = options;
  }

  /** The latest writes, in arrival order. */
  get entries(): readonly JournalEntry[] {
    return this.#entries.slice(-WATCH_LIMITS.reported);
  }

  note(verb: string, { text, secrets }: ShownPath, idempotencyKey: string | undefined): JournalEntry {
    const { ledger, agent } = this.#options;
    const path = withoutCredentials(text.slice(0, PATH_LENGTH)).toWellFormed();
    const method = asId(verb);
    const note = (): Promise<string> => noteWrite(ledger, { agent, method, path, idempotencyKey });
    const judgement = { finding: "UNCERTAIN", reasons: ["it has not been checked"], comparisons: [] } as const;
    const entry: JournalEntry = { at: Date.now(), method, path, noted: note(), heldMs: 0, judgement, recheck: "off" };
    this.#states.set(entry, { last: entry.noted, note, secrets });
    if (this.#entries.push(entry) > 2 * WATCH_LIMITS.reported) this.#entries = [...this.entries];
    this.counts.writes += 1;
    this.#count(entry, 1);
    return entry;
  }

  record(entry: JournalEntry, judgement: WriteJudgement, recheck: Recheck): void {
    const isRecheck = entry.recheck === "pending";
    const announce = (): void => this.#options.onFinding(entry);
    this.#count(entry, -1);
    Object.assign(entry, { judgement: withoutPathSecrets(judgement, this.#states.get(entry)?.secrets ?? []), recheck });
    this.#count(entry, 1);
    // Its case may have been erased during the wait for a recheck, which only the ledger can say.
    this.#save(entry, isRecheck && recheck !== "skipped" ? announce : undefined);
    if (this.#unsaved.size > 0 && this.#unfinished.size === 1) this.#retry(1);
    if (!isRecheck) announce();
  }

  /** Waits for the ledger, tries once more what it refused, and gives the number of findings that it still lacks. */
  async flush(): Promise<number> {
    await Promise.all(this.#unfinished);
    this.#retry(this.#unsaved.size);
    await Promise.all(this.#unfinished);
    await this.#forgetErased().catch((error: unknown) =>
      this.#options.warn(`the report may hold cases that were erased while this ran: ${causeOf(error)}`),
    );
    return this.#unsaved.size;
  }

  async #forgetErased(): Promise<void> {
    const { entries } = this;
    const ids = await Promise.all(
      entries.map(async (entry) => (await this.#states.get(entry)?.last.catch(() => "")) ?? ""),
    );
    const erased = await this.#options.ledger.read(() => erasedWrites(ids));
    for (const [index, entry] of entries.entries()) if (erased.has(ids[index] ?? "")) forget(entry);
  }

  #retry(count: number): void {
    for (const entry of [...this.#unsaved].slice(0, count)) this.#save(entry);
  }

  #count(entry: JournalEntry, by: number): void {
    this.counts[entry.judgement.finding] += by;
    if (isProvisional(entry)) this.counts.provisional += by;
  }

  #save(entry: JournalEntry, afterwards?: () => void): void {
    const state = this.#states.get(entry);
    if (!state) return;
    this.#unsaved.delete(entry);
    const { finding, reasons, comparisons } = entry.judgement;
    const detail = { status: entry.status ?? null, fields: comparisons.map((one) => ({ ...one })) };
    const judged = { finding, reasons, recheck: entry.recheck, heldMs: entry.heldMs, detail };
    state.last = state.last
      .catch(() => state.note())
      .then(async (id) => {
        const saving = recordFinding(this.#options.ledger, id, judged);
        if (await saving.catch((error: unknown) => this.#failed(entry, error))) forget(entry);
        return id;
      });
    const done: Promise<unknown> = state.last
      .catch((error: unknown) => this.#failed(entry, error))
      .then(afterwards)
      .then(() => this.#unfinished.delete(done));
    this.#unfinished.add(done);
  }

  #failed(entry: JournalEntry, error: unknown): void {
    if (this.#unsaved.size === 0)
      this.#options.warn(`the ledger did not take a finding, which will be tried again: ${causeOf(error)}`);
    this.#unsaved.add(entry);
  }
}

function withoutPathSecrets(
  { finding, reasons, comparisons }: WriteJudgement,
  secrets: readonly string[],
): WriteJudgement {
  const clean = (text: string): string => withoutSecrets(text, secrets);
  return {
    finding,
    reasons: reasons.map(clean),
    comparisons: comparisons.map((one) => ({ ...one, sent: clean(one.sent), stored: one.stored && clean(one.stored) })),
  };
}

function forget(entry: JournalEntry): void {
  entry.path = ERASED;
  entry.judgement = { finding: entry.judgement.finding, reasons: [], comparisons: [] };
}
