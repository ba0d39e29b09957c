import { fits, hasValues, isAlreadyAsSent, isAsSent, isOfKind } from "../compare/records.ts";
import type { Expectation } from "../intent/intent.ts";
import { inFlight, overlaps, type WriteGroup, within } from "../intent/write-group.ts";
import type { AttributedChanges, RecordChange } from "../records.ts";
import { ChangeIndex } from "./change-index.ts";

/** One expectation, and the changes that were matched to it. */
export interface Match {
  readonly group: WriteGroup;
  readonly expected: Expectation;
  /** Every change in the window that is exactly as sent, whichever write it is attributed to. */
  readonly candidates: readonly RecordChange[];
  /** The first change to a record that was already as sent at the baseline. Its `before` shows that state. */
  alreadyAsSent?: RecordChange;
  /** What the write did to its record, right or wrong. Several steps are joined into one. */
  ownChange?: RecordChange;
  /** `ownChange` fits another group equally well. */
  isAmbiguous?: boolean;
  /** What was sent, found on a record that was not meant. */
  misplaced?: RecordChange;
  readonly duplicates: RecordChange[];
}

export interface Attribution {
  readonly index: ChangeIndex;
  readonly matches: ReadonlyMap<WriteGroup, readonly Match[]>;
  /** The group that each change is attributed to. A change with none counts against all that may have made it. */
  readonly owners: ReadonlyMap<RecordChange, WriteGroup>;
}

/**
 * Attributes changes to the groups that are still to be judged. A group gets only changes that carry its own key or
 * values, and no change goes to two groups.
 */
export function attribute(
  groups: readonly WriteGroup[],
  changes: readonly RecordChange[],
  attributedEarlier: AttributedChanges,
): Attribution {
  const index = new ChangeIndex(changes);
  const matches = new Map(groups.map((one) => [one, one.expected.map((expected) => matchOf(one, expected, index))]));
  const all = [...matches.values()].flat();
  const assignment = new Assignment(index, attributedEarlier);

  // Strongest evidence first. A write whose record was already as sent gets only a change that no other write needs.
  const needingChange = all.filter(({ alreadyAsSent }) => !alreadyAsSent);
  assignment.pairUp(needingChange, inFlight);
  assignment.pairUp(needingChange, within);
  assignment.pairUp(all, inFlight);
  // A write with no reply yet gets only exact matches, or it could absorb another's faulty change to its key.
  const answered = all.filter(({ group }) => Number.isFinite(group.answered));
  for (const match of answered) assignment.assignOwn(match);
  for (const match of answered) assignment.assignRepeats(match, all);
  for (const match of answered) assignment.assignMisplaced(match, groups);
  return { index, matches, owners: assignment.owners };
}

function matchOf(group: WriteGroup, expected: Expectation, index: ChangeIndex): Match {
  const { table, change: kind, key, values } = expected;
  const likely =
    kind === "delete" ? index.having(table, "before", key) : index.having(table, "after", [...key, ...values]);
  const candidates = likely.filter(
    (change) => within(change, group) && change.by !== "other" && fits(change, expected),
  );
  const match: Match = { group, expected, candidates, duplicates: [] };
  if (kind === "insert" || kind === "delete") return match;
  const first = index.about(expected).find((change) => overlaps(change, group));
  if (first?.before && within(first, group) && isAlreadyAsSent({ ...first, record: first.before }, expected)) {
    match.alreadyAsSent = first;
  }
  return match;
}

class Assignment {
  readonly owners = new Map<RecordChange, WriteGroup>();
  readonly #index: ChangeIndex;
  readonly #attributedEarlier: AttributedChanges;

  constructor(index: ChangeIndex, attributedEarlier: AttributedChanges) {
    this.#index = index;
    this.#attributedEarlier = attributedEarlier;
  }

  /**
   * Finds a maximum bipartite matching of expectations to changes. An expectation that another maximum matching would
   * leave out is marked ambiguous.
   */
  pairUp(matches: readonly Match[], isTimely: typeof within): void {
    const waiting = matches.filter(({ ownChange }) => !ownChange);
    const options = new Map(
      waiting.map((match) => [
        match,
        match.candidates.filter((c) => this.#isUnassigned(c) && isTimely(c, match.group)),
      ]),
    );
    const assigned = new Map<RecordChange, Match>();
    const augment = (match: Match, tried: Set<Match>): boolean => {
      tried.add(match);
      const own = options.get(match) ?? [];
      const canReassign = (current: Match | undefined): boolean =>
        !!current && !tried.has(current) && augment(current, tried);
      const change = own.find((c) => !assigned.has(c)) ?? own.find((c) => canReassign(assigned.get(c)));
      if (change) assigned.set(change, match);
      return change !== undefined;
    };
    for (const match of waiting) {
      const tried = new Set<Match>();
      if (!augment(match, tried)) for (const competitor of tried) competitor.isAmbiguous ||= competitor !== match;
    }
    for (const [change, match] of assigned) match.ownChange = this.#assign(change, match);
  }

  /** Gives a write the first change under its key, and any further changes that bring the record to what was sent. */
  assignOwn(match: Match): void {
    const { group, expected, alreadyAsSent } = match;
    if (alreadyAsSent && !match.ownChange) return;
    // A delete before an upsert is how some stores replace a row.
    const first =
      match.ownChange ?? this.#unassigned(match).find((change) => change.after || expected.change !== "upsert");
    if (!first) return;
    const history = this.#index.ofRecord(first.table, first.id);
    const steps: RecordChange[] = [];
    for (const step of history.slice(history.indexOf(first) + 1)) {
      if (!this.#isUnassigned(step) || !(match.ownChange ? inFlight : overlaps)(step, group)) break;
      steps.push(step);
    }
    match.ownChange = this.#assign(first, match);
    const last = steps.at(-1);
    const whole = last && { ...first, after: last.after, to: last.to };
    if (!whole || !fits(whole, expected)) return;
    for (const step of steps) this.#assign(step, match);
    match.ownChange = whole;
  }

  /** Assigns further changes that are as sent. A second insert is a duplicate, but one key may update many rows. */
  assignRepeats(match: Match, all: readonly Match[]): void {
    const { ownChange, expected, group } = match;
    if (!ownChange && !match.alreadyAsSent) return;
    for (const change of this.#unassigned(match)) {
      const isReplaced =
        expected.change === "upsert" && !change.after && !ownChange?.before && change.id !== ownChange?.id;
      if (isReplaced && ownChange && inFlight(change, group)) this.#assign(change, match);
      if (!isAsSent(change, expected)) continue;
      // A duplicate of what two groups sent could be from either, so it stays unassigned and counts against both.
      if (!change.before && all.some((other) => other.group !== group && other.candidates.includes(change))) continue;
      if (!change.before) match.duplicates.push(this.#assign(change, match));
      else if (fits(change, expected) && inFlight(change, group)) this.#assign(change, match);
    }
  }

  /** Gives an accepted write that has no change of its own one that has its values under another key. */
  assignMisplaced(match: Match, groups: readonly WriteGroup[]): void {
    const { group, expected } = match;
    if (match.ownChange || match.alreadyAsSent || expected.secondary || group.reply !== "accepted") return;
    const isAlone = (change: RecordChange): boolean => groups.every((one) => one === group || !inFlight(change, one));
    const change = this.#index
      .having(expected.table, expected.change === "delete" ? "before" : "after", expected.values)
      .filter((c) => this.#isUnassigned(c) && within(c, group) && inFlight(c, group) && isOfKind(c, expected))
      .find((c) => hasValues(c.after ?? c.before, expected) && (expected.change === "insert" || isAlone(c)));
    if (change) match.misplaced = this.#assign(change, match);
  }

  #unassigned({ group, expected }: Match): RecordChange[] {
    return this.#index.about(expected).filter((change) => this.#isUnassigned(change) && overlaps(change, group));
  }

  #isUnassigned(change: RecordChange): boolean {
    return change.by !== "other" && !this.owners.has(change) && !this.#attributedEarlier.has(change);
  }

  #assign(change: RecordChange, { group }: Match): RecordChange {
    this.owners.set(change, group);
    return change;
  }
}
