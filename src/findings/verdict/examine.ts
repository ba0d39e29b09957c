import type { JsonObject } from "../../base/json.ts";
import type { Match } from "../attribution/attribute.ts";
import { concerns, differences, fits, isAlreadyAsSent, isOfKind, spellingDoubts } from "../compare/records.ts";
import type { Expectation, ReplyKind } from "../intent/intent.ts";
import { inFlight, overlaps, type WriteGroup, within } from "../intent/write-group.ts";
import { isPosition, type Lookup, type RecordChange, recordAfter, recordKey, type StoredRecord } from "../records.ts";
import type { FieldComparison, SafeFormatter } from "../wording/formatter.ts";
import { describeChange, nameOf } from "../wording/phrases.ts";
import type { JudgeContext } from "./context.ts";
import type { Objection } from "./objections.ts";
import { mayBeOverwritten } from "./overwrites.ts";

/** A record of a confirmed write, to be read again at the recheck. For a delete, it is the record's last state. */
export interface ConfirmedRecord {
  readonly expected: Expectation;
  readonly stored: StoredRecord;
  /** How many rows it represents, in a table with no primary key. */
  readonly count: number;
}

export interface Examination {
  readonly objections: readonly Objection[];
  readonly comparisons: readonly FieldComparison[];
  /** The reason to give if there is no objection. */
  readonly confirmation: string;
  readonly confirmedRecords: readonly ConfirmedRecord[];
}

interface Result {
  readonly objections: Objection[];
  /** The record to show beside what was sent. */
  readonly shown?: JsonObject;
  /** The record that is as sent, if there is one. */
  readonly stored?: StoredRecord;
  readonly confirmation?: string;
}

const OVERWRITTEN = "another write changed the same record before it could be read";
const AMBIGUOUS = "one change fits this write and another, and it can confirm only one";
const REFUSED = "the service refused the write, and nothing was saved";

/** Judges one expectation by what became of its own record. */
export function examine(match: Match, context: JudgeContext): Examination {
  const { expected, ownChange, misplaced, duplicates } = match;
  const lookup = context.lookups.get(expected);
  if (lookup instanceof Error) {
    const comparisons = context.formatter.comparisons(expected, ownChange?.after);
    return { objections: [{ doubt: lookup.message }], comparisons, confirmation: "", confirmedRecords: [] };
  }
  const result = ownChange ? examineChange(match, ownChange, context) : examineAbsence(match, lookup, context);
  const { objections, shown, stored, confirmation = "" } = result;
  if (stored) for (const objection of missedRecords(match, lookup, context)) objections.push(objection);
  for (const change of duplicates) {
    objections.push(
      faultOrDoubt(`duplicate: ${nameOf(change)} is a second record of what was sent`, change, match, context),
    );
  }
  if (misplaced)
    objections.unshift(faultOrDoubt(`wrong record: ${describeChange(misplaced)}`, misplaced, match, context));
  const comparisons = context.formatter.comparisons(expected, shown ?? misplaced?.after ?? misplaced?.before);
  const confirmedRecords = stored ? confirmedRecordsOf(match, stored, lookup, context) : [];
  const found = [...confirmedRecords.map((confirmed) => confirmed.stored), ...(lookup?.records ?? [])];
  for (const doubt of spellingDoubtsOf(match, found)) objections.push({ doubt });
  return { objections, comparisons, confirmation, confirmedRecords };
}

/** Doubts about the spelling of what the records hold now, and of the key that they had before. */
function spellingDoubtsOf({ expected, ownChange, candidates }: Match, found: readonly StoredRecord[]): string[] {
  const now = [...found, ...candidates.map(recordAfter)].map(({ record }) => record);
  const earlier = [ownChange, ...candidates].flatMap((change) => (change?.before ? [change.before] : []));
  return [...spellingDoubts(expected, now), ...spellingDoubts({ ...expected, values: [] }, earlier)];
}

/** The rows to read again at the recheck. One is enough for a delete, since its rows are looked for by key. */
function confirmedRecordsOf(
  match: Match,
  stored: StoredRecord,
  lookup: Lookup | undefined,
  { owners }: JudgeContext,
): ConfirmedRecord[] {
  const { group, expected, ownChange, candidates } = match;
  const isSingle = expected.id !== undefined || expected.change === "delete" || (ownChange && !ownChange.before);
  if (isSingle) return [{ expected, stored, count: 1 }];
  const found = (lookup?.records ?? []).filter((other) => isAlreadyAsSent(other, expected));
  const written = candidates.filter((change) => owners.get(change) === group).map(recordAfter);
  // Rows with no primary key cannot be told apart later, so one entry with a count represents them all.
  const count = Math.max(1, found.filter(({ id }) => isPosition(id)).length);
  const rows = new Map([...found, ...written, stored].map((one) => [isPosition(one.id) ? "#" : one.id, one]));
  return [...rows.values()].map((one) => ({ expected, stored: one, count: isPosition(one.id) ? count : 1 }));
}

/** A fault, unless the change may be older than the write, or the work of a write that could not be read. */
function faultOrDoubt(fault: string, change: RecordChange, { group }: Match, { groups }: JudgeContext): Objection {
  if (!within(change, group)) return { doubt: `${describeChange(change)}, perhaps before the write` };
  const isUnclear = groups.some((other) => other !== group && other.mayChangeMore && inFlight(change, other));
  return isUnclear ? { doubt: `${describeChange(change)}, perhaps by a write that could not be checked` } : { fault };
}

function examineChange(match: Match, ownChange: RecordChange, context: JudgeContext): Result {
  const { group, expected } = match;
  const stored = recordAfter(ownChange);
  if (!fits(ownChange, expected)) {
    const objections = mayBeOverwritten(match, context, stored, ownChange)
      ? [{ doubt: OVERWRITTEN }]
      : faultsOf(ownChange, expected, context.formatter).map((fault) => faultOrDoubt(fault, ownChange, match, context));
    return { objections, shown: ownChange.after };
  }
  const objections: Objection[] = [];
  if (!within(ownChange, group)) objections.push({ doubt: `${describeChange(ownChange)}, perhaps before the write` });
  if (match.isAmbiguous && !sharedChange(match)) objections.push({ doubt: AMBIGUOUS });
  if (replyTo(match) === "refused") {
    objections.push({ doubt: "the service refused the write, yet the system holds it" });
  }
  return { objections, stored, shown: stored.record, confirmation: `${describeChange(ownChange)} as sent` };
}

/** The change that serves an `also` expectation. Concurrent writes that need the same state may all share one. */
function sharedChange({ group, expected, candidates }: Match): RecordChange | undefined {
  const isState = expected.secondary && expected.change !== "insert";
  return isState ? candidates.find((change) => inFlight(change, group)) : undefined;
}

function faultsOf(ownChange: RecordChange, expected: Expectation, formatter: SafeFormatter): string[] {
  const { before, after } = ownChange;
  if (!after || !isOfKind(ownChange, expected)) {
    return [`${describeChange(ownChange)}, where the contract expects to ${expected.change} it`];
  }
  const found = differences(expected, { ...ownChange, record: after }, before);
  return found.length > 0
    ? found.map((difference) => formatter.difference(ownChange, after, difference))
    : [`wrong record: ${describeChange(ownChange)}`];
}

/** Objects to other records that have the write's key and did not change: the write missed them, or duplicated them. */
function missedRecords(
  { group, expected, ownChange }: Match,
  lookup: Lookup | undefined,
  context: JudgeContext,
): Objection[] {
  const isNew = ownChange !== undefined && !ownChange.before;
  // An `also` that adds a row may be one of many under its key, as in a history.
  if (!lookup || expected.change === "insert" || (expected.secondary && isNew)) return [];
  return lookup.records
    .filter((other) => concerns(expected, other, other.record) && !isTouched(other, group, context))
    .flatMap((other) => {
      const isMissed = expected.id === undefined && (expected.change === "delete" || !isAlreadyAsSent(other, expected));
      if (!isNew && !isMissed) return [];
      const text = isNew
        ? `duplicate: ${nameOf(ownChange)} has the same key as ${nameOf(other)}`
        : `${nameOf(other)} has the key too, and was left as it was`;
      // A row with no primary key may have moved, so this could be a row that did change.
      return ownChange && !isPosition(other.id) ? { fault: text } : { doubt: text };
    });
}

/** Judges an expectation with no change of its own: there was nothing to do, nothing was saved, or it is unclear. */
function examineAbsence(match: Match, lookup: Lookup | undefined, context: JudgeContext): Result {
  const { group, expected, alreadyAsSent } = match;
  const shared = sharedChange(match);
  if (shared) return unchanged(match, recordAfter(shared), "served");
  if (alreadyAsSent?.before) return unchanged(match, { ...alreadyAsSent, record: alreadyAsSent.before }, "found");
  if (match.candidates.length > 0) return { objections: [{ doubt: AMBIGUOUS }] };

  const records = (lookup?.records ?? []).filter((stored) => concerns(expected, stored, stored.record));
  const asSent = expected.change === "delete" ? undefined : records.find((stored) => isAlreadyAsSent(stored, expected));
  if (asSent && !isTouched(asSent, group, context) && expected.change !== "insert")
    return unchanged(match, asSent, "found");
  const [record] = records;
  const doubt = doubtAboutAbsence(match, lookup, asSent, record, context);
  if (doubt) return { objections: [{ doubt }], shown: record?.record };
  if (expected.change === "delete" && !record && !match.misplaced) return unchanged(match, undefined, "found");
  const wrong = record && !asSent && expected.change !== "delete" ? differences(expected, record, record.record) : [];
  const details = record
    ? wrong.map((difference) => context.formatter.difference(record, record.record, difference))
    : [];
  const fault = `the service reported success, and the ${expected.change} in \`${expected.table}\` was not saved`;
  return { objections: [fault, ...details].map((text) => ({ fault: text })), shown: record?.record };
}

/** Why the lack of a change may not be a fault. `asSent` and `record` come from the lookup by key. */
function doubtAboutAbsence(
  match: Match,
  lookup: Lookup | undefined,
  asSent: StoredRecord | undefined,
  record: StoredRecord | undefined,
  context: JudgeContext,
): string | undefined {
  const { group, expected } = match;
  const reply = replyTo(match);
  const isInGap = context.gaps.some(
    (gap) => overlaps(gap, group) && (gap.record === undefined || (record && gap.record === recordKey(record))),
  );
  if (isInGap && (asSent || !lookup?.complete)) return `no change to \`${expected.table}\` could be seen`;
  if (reply === "refused") return REFUSED;
  if (reply === "unknown") return "no reply said that the write succeeded, and nothing was saved";
  const changes = context.index.about(expected).filter((change) => overlaps(change, group));
  if (changes.some(({ by }) => by === "other")) {
    return "the only change to its record is put down to someone other than the `actor`";
  }
  const isMerged = changes.some((change) => context.attributedEarlier.has(change) || context.owners.has(change));
  if ((isMerged && expected.change !== "insert") || mayBeOverwritten(match, context, record)) return OVERWRITTEN;
  if (lookup && !lookup.complete && !record) return "the reply names no record, and none was found; a search may lag";
  return undefined;
}

/** The record is as sent, though this write changed nothing. That is enough only for an upsert or an `also`. */
function unchanged(match: Match, stored: StoredRecord | undefined, how: "found" | "served"): Result {
  const { expected } = match;
  const subject = stored ? nameOf(stored) : `\`${expected.table}\``;
  const confirmation = `${subject} ${how === "found" ? "was already" : "is"} as sent`;
  const objections: Objection[] = [];
  if (replyTo(match) === "refused") {
    objections.push({ doubt: REFUSED });
  } else if (expected.change !== "upsert" && !expected.secondary) {
    objections.push({ doubt: `${confirmation}, so nothing shows that the ${expected.change} was made` });
  }
  return { objections, stored, shown: stored?.record, confirmation };
}

function replyTo({ group, expected }: Match): ReplyKind {
  return expected.reply ?? group.reply;
}

function isTouched({ table, id }: StoredRecord, group: WriteGroup, { index }: JudgeContext): boolean {
  return index.ofRecord(table, id).some((change) => overlaps(change, group));
}
