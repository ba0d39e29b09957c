import { ChangeIndex } from "./change-index.ts";
import { fits, hasValues, isAlreadyAsSent, isAsSent, isOfKind } from "./compare.ts";
import { type Change, type Episode, type Expected, inFlight, overlaps, type Spent, within } from "./facts.ts";

/** What became of one expectation. */
export interface Trace {
  readonly episode: Episode;
  readonly expected: Expected;
  /** Every change in the window that is exactly as sent, whoever it is credited to. */
  readonly candidates: readonly Change[];
  /** The record as the baseline had it, if it was as sent then and has changed since. */
  already?: Change;
  /** What the write did to its record, right or wrong. Several steps are joined into one. */
  made?: Change;
  /** Another episode has as good a right to `made`. */
  contested?: boolean;
  /** What was sent, found on a record that was not meant. */
  misplaced?: Change;
  readonly duplicates: Change[];
}

export interface Attribution {
  readonly index: ChangeIndex;
  readonly traces: ReadonlyMap<Episode, readonly Trace[]>;
  /** The episode that each change is judged with. A change that has none counts against all that it could be from. */
  readonly owners: ReadonlyMap<Change, Episode>;
}

/**
 * Shares out changes among the episodes still to be judged. An episode is credited only with what carries its own key
 * or values, and no change goes to two. `spent` changes belong to episodes that were judged earlier.
 */
export function attribute(episodes: readonly Episode[], changes: readonly Change[], spent: Spent): Attribution {
  const index = new ChangeIndex(changes);
  const traces = new Map(episodes.map((one) => [one, one.expected.map((expected) => traceOf(one, expected, index))]));
  const all = [...traces.values()].flat();
  const book = new Book(index, spent);

  // From the strongest right to the weakest: a write that had nothing to do gets only what no other needs.
  const needy = all.filter(({ already }) => !already);
  book.match(needy, inFlight);
  book.match(needy, within);
  book.match(all, inFlight);
  // A write still under way has no faults yet, and must not hide another's behind its key.
  const answered = all.filter(({ episode }) => Number.isFinite(episode.answered));
  for (const trace of answered) book.takeOwn(trace);
  for (const trace of answered) book.takeRepeats(trace, all);
  for (const trace of answered) book.takeMisplaced(trace, episodes);
  return { index, traces, owners: book.owners };
}

function traceOf(episode: Episode, expected: Expected, index: ChangeIndex): Trace {
  const { table, change: kind, key, values } = expected;
  const likely =
    kind === "delete" ? index.having(table, "before", key) : index.having(table, "after", [...key, ...values]);
  const candidates = likely.filter(
    (change) => within(change, episode) && change.by !== "other" && fits(change, expected),
  );
  const trace: Trace = { episode, expected, candidates, duplicates: [] };
  if (kind === "insert" || kind === "delete") return trace;
  const first = index.about(expected).find((change) => overlaps(change, episode));
  if (first?.before && within(first, episode) && isAlreadyAsSent({ ...first, record: first.before }, expected)) {
    trace.already = first;
  }
  return trace;
}

class Book {
  readonly owners = new Map<Change, Episode>();
  readonly #index: ChangeIndex;
  readonly #spent: Spent;

  constructor(index: ChangeIndex, spent: Spent) {
    this.#index = index;
    this.#spent = spent;
  }

  /** A maximum matching of expectations to changes. One that some other maximum matching leaves out is contested. */
  match(traces: readonly Trace[], isTimely: typeof within): void {
    const waiting = traces.filter(({ made }) => !made);
    const options = new Map(
      waiting.map((trace) => [trace, trace.candidates.filter((c) => this.#isFree(c) && isTimely(c, trace.episode))]),
    );
    const holders = new Map<Change, Trace>();
    const place = (trace: Trace, tried: Set<Trace>): boolean => {
      tried.add(trace);
      const mine = options.get(trace) ?? [];
      const canYield = (holder: Trace | undefined): boolean => !!holder && !tried.has(holder) && place(holder, tried);
      const change = mine.find((c) => !holders.has(c)) ?? mine.find((c) => canYield(holders.get(c)));
      if (change) holders.set(change, trace);
      return change !== undefined;
    };
    for (const trace of waiting) {
      const tried = new Set<Trace>();
      if (!place(trace, tried)) for (const rival of tried) rival.contested ||= rival !== trace;
    }
    for (const [change, trace] of holders) trace.made = this.#take(change, trace);
  }

  /** Credits a write with a first change under its key, and with the further steps that bring it to what was sent. */
  takeOwn(trace: Trace): void {
    const { episode, expected, already } = trace;
    if (already && !trace.made) return;
    // A delete before an upsert is how some stores replace a row.
    const first = trace.made ?? this.#free(trace).find((change) => change.after || expected.change !== "upsert");
    if (!first) return;
    const history = this.#index.ofRecord(first.table, first.id);
    const steps: Change[] = [];
    for (const step of history.slice(history.indexOf(first) + 1)) {
      if (!this.#isFree(step) || !(trace.made ? inFlight : overlaps)(step, episode)) break;
      steps.push(step);
    }
    trace.made = this.#take(first, trace);
    const last = steps.at(-1);
    const whole = last && { ...first, after: last.after, to: last.to };
    if (!whole || !fits(whole, expected)) return;
    for (const step of steps) this.#take(step, trace);
    trace.made = whole;
  }

  /** Further changes that are as sent. A second new record is a duplicate; a key may rightly reach many old ones. */
  takeRepeats(trace: Trace, all: readonly Trace[]): void {
    const { made, expected, episode } = trace;
    if (!made && !trace.already) return;
    for (const change of this.#free(trace)) {
      const isReplaced = expected.change === "upsert" && !change.after && !made?.before && change.id !== made?.id;
      if (isReplaced && made && inFlight(change, episode)) this.#take(change, trace);
      if (!isAsSent(change, expected)) continue;
      // A duplicate of what two episodes sent could be from either, so it is left to count against both.
      if (!change.before && all.some((twin) => twin.episode !== episode && twin.candidates.includes(change))) continue;
      if (!change.before) trace.duplicates.push(this.#take(change, trace));
      else if (fits(change, expected) && inFlight(change, episode)) this.#take(change, trace);
    }
  }

  /** A change with the values that were sent and another key. Only a write that owes a change can be blamed. */
  takeMisplaced(trace: Trace, episodes: readonly Episode[]): void {
    const { episode, expected } = trace;
    if (trace.made || trace.already || expected.secondary || episode.reply !== "accepted") return;
    const isAlone = (change: Change): boolean => episodes.every((one) => one === episode || !inFlight(change, one));
    const change = this.#index
      .having(expected.table, expected.change === "delete" ? "before" : "after", expected.values)
      .filter((c) => this.#isFree(c) && within(c, episode) && inFlight(c, episode) && isOfKind(c, expected))
      .find((c) => hasValues(c.after ?? c.before, expected) && (expected.change === "insert" || isAlone(c)));
    if (change) trace.misplaced = this.#take(change, trace);
  }

  #free({ episode, expected }: Trace): Change[] {
    return this.#index.about(expected).filter((change) => this.#isFree(change) && overlaps(change, episode));
  }

  #isFree(change: Change): boolean {
    return change.by !== "other" && !this.owners.has(change) && !this.#spent.has(change);
  }

  #take(change: Change, { episode }: Trace): Change {
    this.owners.set(change, episode);
    return change;
  }
}
