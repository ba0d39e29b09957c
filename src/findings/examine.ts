import type { JsonObject } from "../base/json.ts";
import type { Trace } from "./attribution.ts";
import { concerns, differences, fits, isAlreadyAsSent, isOfKind, spellingDoubts } from "./compare.ts";
import {
  type Change,
  type Episode,
  type Expected,
  type Held,
  heldAfter,
  inFlight,
  isPosition,
  type Lookup,
  overlaps,
  type Reply,
  recordKey,
  within,
} from "./facts.ts";
import { isOvertaken } from "./rivals.ts";
import type { Scene } from "./scene.ts";
import { type Comparison, describeChange, nameOf, type Wording } from "./wording.ts";

/** Why a write is not confirmed: something shown to be wrong, or something that cannot be shown to be right. */
export type Objection =
  { readonly fault: string; readonly doubt?: undefined } | { readonly fault?: undefined; readonly doubt: string };

/** What a confirmed write left behind, to be read again. A deleted record is held as it last was. */
export interface Proof {
  readonly expected: Expected;
  readonly held: Held;
  /** How many rows it stands for, where they have no lasting id. */
  readonly count: number;
}

export interface Examination {
  readonly objections: readonly Objection[];
  readonly comparisons: readonly Comparison[];
  /** What to say if nothing objects. */
  readonly confirmation: string;
  readonly proofs: readonly Proof[];
}

interface Result {
  readonly objections: Objection[];
  readonly stored?: JsonObject;
  readonly held?: Held;
  readonly confirmation?: string;
}

const OVERTAKEN = "another write changed the same record before it could be read";
const CONTESTED = "one change fits this write and another, and it can confirm only one";
const REFUSED = "the service refused the write, and nothing was saved";

/** Judges one expectation by what became of its own record. */
export function examine(trace: Trace, scene: Scene): Examination {
  const { expected, made, misplaced, duplicates } = trace;
  const lookup = scene.lookups.get(expected);
  if (lookup instanceof Error) {
    const comparisons = scene.wording.comparisons(expected, made?.after);
    return { objections: [{ doubt: lookup.message }], comparisons, confirmation: "", proofs: [] };
  }
  const result = made ? examineChange(trace, made, scene) : examineAbsence(trace, lookup, scene);
  const { objections, stored, held, confirmation = "" } = result;
  if (held) for (const objection of leftovers(trace, lookup, scene)) objections.push(objection);
  for (const change of duplicates) {
    objections.push(
      unlessOpaque(`duplicate: ${nameOf(change)} is a second record of what was sent`, change, trace, scene),
    );
  }
  if (misplaced)
    objections.unshift(unlessOpaque(`wrong record: ${describeChange(misplaced)}`, misplaced, trace, scene));
  const comparisons = scene.wording.comparisons(expected, stored ?? misplaced?.after ?? misplaced?.before);
  const proofs = held ? proofsOf(trace, held, lookup, scene) : [];
  for (const doubt of respellings(trace, [...proofs.map((proof) => proof.held), ...(lookup?.held ?? [])])) {
    objections.push({ doubt });
  }
  return { objections, comparisons, confirmation, proofs };
}

/** Doubts about the spelling of what the records hold now, and of the key that they had before. */
function respellings({ expected, made, candidates }: Trace, found: readonly Held[]): string[] {
  const now = [...found, ...candidates.map(heldAfter)].map(({ record }) => record);
  const earlier = [made, ...candidates].flatMap((change) => (change?.before ? [change.before] : []));
  return [...spellingDoubts(expected, now), ...spellingDoubts({ ...expected, values: [] }, earlier)];
}

/** Every row that the write answers for. Deleted rows need only one proof, since they are looked for by their key. */
function proofsOf(trace: Trace, held: Held, lookup: Lookup | undefined, { owners }: Scene): Proof[] {
  const { episode, expected, made, candidates } = trace;
  const isSingle = expected.id !== undefined || expected.change === "delete" || (made && !made.before);
  if (isSingle) return [{ expected, held, count: 1 }];
  const found = (lookup?.held ?? []).filter((other) => isAlreadyAsSent(other, expected));
  const written = candidates.filter((change) => owners.get(change) === episode).map(heldAfter);
  // Rows with no lasting id cannot be told apart later, so one proof stands for them all.
  const count = Math.max(1, found.filter(({ id }) => isPosition(id)).length);
  const rows = new Map([...found, ...written, held].map((one) => [isPosition(one.id) ? "#" : one.id, one]));
  return [...rows.values()].map((one) => ({ expected, held: one, count: isPosition(one.id) ? count : 1 }));
}

/** A fault, unless the change may be older than the write, or the work of a write that could not be read. */
function unlessOpaque(fault: string, change: Change, { episode }: Trace, { episodes }: Scene): Objection {
  if (!within(change, episode)) return { doubt: `${describeChange(change)}, perhaps before the write` };
  const isUnclear = episodes.some((other) => other !== episode && other.opaque && inFlight(change, other));
  return isUnclear ? { doubt: `${describeChange(change)}, perhaps by a write that could not be checked` } : { fault };
}

function examineChange(trace: Trace, made: Change, scene: Scene): Result {
  const { episode, expected } = trace;
  const held = heldAfter(made);
  if (!fits(made, expected)) {
    const objections = isOvertaken(trace, scene, held, made)
      ? [{ doubt: OVERTAKEN }]
      : faultsOf(made, expected, scene.wording).map((fault) => unlessOpaque(fault, made, trace, scene));
    return { objections, stored: made.after };
  }
  const objections: Objection[] = [];
  if (!within(made, episode)) objections.push({ doubt: `${describeChange(made)}, perhaps before the write` });
  if (trace.contested && !sharesState(trace)) objections.push({ doubt: CONTESTED });
  if (replyTo(trace) === "refused") {
    objections.push({ doubt: "the service refused the write, yet the system holds it" });
  }
  return { objections, held, stored: held.record, confirmation: `${describeChange(made)} as sent` };
}

/** Writes that run together and need the same `also` state are all served by one change. */
function sharesState({ episode, expected, candidates }: Trace): Change | undefined {
  const isState = expected.secondary && expected.change !== "insert";
  return isState ? candidates.find((change) => inFlight(change, episode)) : undefined;
}

function faultsOf(made: Change, expected: Expected, wording: Wording): string[] {
  const { before, after } = made;
  if (!after || !isOfKind(made, expected)) {
    return [`${describeChange(made)}, where the contract expects to ${expected.change} it`];
  }
  const found = differences(expected, { ...made, record: after }, before);
  return found.length > 0
    ? found.map((difference) => wording.difference(made, after, difference))
    : [`wrong record: ${describeChange(made)}`];
}

/** Other records under the key, which nothing changed: the write should have reached them. */
function leftovers({ episode, expected, made }: Trace, lookup: Lookup | undefined, scene: Scene): Objection[] {
  const isNew = made !== undefined && !made.before;
  // An `also` that adds a row may be one of many under its key, as in a history.
  if (!lookup || expected.change === "insert" || (expected.secondary && isNew)) return [];
  return lookup.held
    .filter((other) => concerns(expected, other, other.record) && !isTouched(other, episode, scene))
    .flatMap((other) => {
      const isLeft = expected.id === undefined && (expected.change === "delete" || !isAlreadyAsSent(other, expected));
      if (!isNew && !isLeft) return [];
      const text = isNew
        ? `duplicate: ${nameOf(made)} has the same key as ${nameOf(other)}`
        : `${nameOf(other)} has the key too, and was left as it was`;
      // A position may not last, so the row may be one that was changed.
      return made && !isPosition(other.id) ? { fault: text } : { doubt: text };
    });
}

/** No change is the write's own. Either there was nothing to do, or nothing was done, or it cannot be told. */
function examineAbsence(trace: Trace, lookup: Lookup | undefined, scene: Scene): Result {
  const { episode, expected, already } = trace;
  const shared = sharesState(trace);
  if (shared) return unchanged(trace, heldAfter(shared), "served");
  if (already?.before) return unchanged(trace, { ...already, record: already.before }, "found");
  if (trace.candidates.length > 0) return { objections: [{ doubt: CONTESTED }] };

  const records = (lookup?.held ?? []).filter((held) => concerns(expected, held, held.record));
  const asSent = expected.change === "delete" ? undefined : records.find((held) => isAlreadyAsSent(held, expected));
  if (asSent && !isTouched(asSent, episode, scene) && expected.change !== "insert")
    return unchanged(trace, asSent, "found");
  const [record] = records;
  const doubt = doubtAboutAbsence(trace, lookup, asSent, record, scene);
  if (doubt) return { objections: [{ doubt }], stored: record?.record };
  if (expected.change === "delete" && !record && !trace.misplaced) return unchanged(trace, undefined, "found");
  const wrong = record && !asSent && expected.change !== "delete" ? differences(expected, record, record.record) : [];
  const details = record ? wrong.map((difference) => scene.wording.difference(record, record.record, difference)) : [];
  const fault = `the service reported success, and the ${expected.change} in \`${expected.table}\` was not saved`;
  return { objections: [fault, ...details].map((text) => ({ fault: text })), stored: record?.record };
}

/** `asSent` and `record` are what a lookup found under the key. */
function doubtAboutAbsence(
  trace: Trace,
  lookup: Lookup | undefined,
  asSent: Held | undefined,
  record: Held | undefined,
  scene: Scene,
): string | undefined {
  const { episode, expected } = trace;
  const reply = replyTo(trace);
  const isBlind = scene.gaps.some(
    (gap) => overlaps(gap, episode) && (gap.record === undefined || (record && gap.record === recordKey(record))),
  );
  if (isBlind && (asSent || !lookup?.complete)) return `no change to \`${expected.table}\` could be seen`;
  if (reply === "refused") return REFUSED;
  if (reply === "unknown") return "no reply said that the write succeeded, and nothing was saved";
  const changes = scene.index.about(expected).filter((change) => overlaps(change, episode));
  if (changes.some(({ by }) => by === "other")) {
    return "the only change to its record is put down to someone other than the `actor`";
  }
  const isMerged = changes.some((change) => scene.spent.has(change) || scene.owners.has(change));
  if ((isMerged && expected.change !== "insert") || isOvertaken(trace, scene, record)) return OVERTAKEN;
  if (lookup && !lookup.complete && !record) return "the reply names no record, and none was found; a search may lag";
  return undefined;
}

/** The system is as the write would have it, with no change of its own. Only an upsert or an `also` asks no more. */
function unchanged(trace: Trace, held: Held | undefined, how: "found" | "served"): Result {
  const { expected } = trace;
  const subject = held ? nameOf(held) : `\`${expected.table}\``;
  const confirmation = `${subject} ${how === "found" ? "was already" : "is"} as sent`;
  const objections: Objection[] = [];
  if (replyTo(trace) === "refused") {
    objections.push({ doubt: REFUSED });
  } else if (expected.change !== "upsert" && !expected.secondary) {
    objections.push({ doubt: `${confirmation}, so nothing shows that the ${expected.change} was made` });
  }
  return { objections, held, stored: held?.record, confirmation };
}

function replyTo({ episode, expected }: Trace): Reply {
  return expected.reply ?? episode.reply;
}

function isTouched({ table, id }: Held, episode: Episode, { index }: Scene): boolean {
  return index.ofRecord(table, id).some((change) => overlaps(change, episode));
}
