import type { Finding } from "../base/words.ts";
import { type Attribution, attribute } from "./attribution.ts";
import { groupBy } from "./change-index.ts";
import { examine, type Objection, type Proof, type Scene } from "./examine.ts";
import {
  type Change,
  type Episode,
  type Expected,
  type Gap,
  type Lookup,
  overlaps,
  recordKey,
  type Spent,
} from "./facts.ts";
import { strayObjections } from "./strays.ts";
import type { Comparison, Wording } from "./wording.ts";

const REASONS_KEPT = 10;
const COMPARISONS_KEPT = 200;

export interface Facts {
  /** The episodes still to be judged, in arrival order. */
  readonly open: readonly Episode[];
  /** Those already judged whose windows overlap an open one. */
  readonly closed: readonly Episode[];
  readonly changes: readonly Change[];
  /** Changes that were judged with a closed episode. */
  readonly spent: Spent;
  readonly gaps: readonly Gap[];
  /** Read just before the look that ends the window, so that all they show is in `changes` too. */
  readonly lookups: ReadonlyMap<Expected, Lookup | Error>;
  /** Others write to the system too. */
  readonly shared: boolean;
  readonly wording: Wording;
}

export interface Judgement {
  readonly finding: Finding;
  readonly reasons: readonly string[];
  readonly comparisons: readonly Comparison[];
}

export interface Ruling extends Judgement {
  readonly proofs: readonly Proof[];
  /** The changes that it was judged with. No later episode may use them. */
  readonly changes: readonly Change[];
}

/** Rules on the episodes whose windows have ended. `CONFIRMED` is what is left when nothing at all objects. */
export function judge(due: readonly Episode[], facts: Facts): Map<Episode, Ruling> {
  const attribution = attribute(facts.open, facts.changes, facts.spent);
  const scene: Scene = { ...facts, ...attribution, episodes: [...facts.closed, ...facts.open] };
  const straysOf = strayObjections(scene);
  const owned = ownedChanges(attribution);
  return new Map(
    due.map((episode) => {
      const examined = (attribution.traces.get(episode) ?? []).map((trace) => examine(trace, scene));
      const proofs = examined.flatMap((one) => one.proofs);
      const objections: Objection[] = [
        ...examined.flatMap((one) => one.objections),
        ...straysOf(episode, proofs),
        ...episode.doubts.map((doubt) => ({ doubt })),
        ...gapsOf(episode, proofs, facts.gaps),
      ];
      if (episode.blind) objections.splice(0, objections.length, ...episode.doubts.map((doubt) => ({ doubt })));
      if (objections.length === 0 && examined.length === 0) objections.push({ doubt: "the request names no record" });
      const comparisons = examined.flatMap((one) => one.comparisons).slice(0, COMPARISONS_KEPT);
      const confirmation = examined.map((one) => one.confirmation);
      return [episode, { ...weigh(objections, confirmation), comparisons, proofs, changes: owned.get(episode) ?? [] }];
    }),
  );
}

/** Proof of a fault outranks doubt, and doubt outranks all else. */
export function weigh(
  objections: readonly Objection[],
  confirmation: readonly string[],
): Pick<Judgement, "finding" | "reasons"> {
  const faults = objections.flatMap(({ fault }) => fault ?? []);
  const doubts = objections.flatMap(({ doubt }) => doubt ?? []);
  if (faults.length > 0) return { finding: "REFUTED", reasons: brief([...faults, ...doubts]) };
  if (objections.length > 0) return { finding: "UNCERTAIN", reasons: brief(doubts) };
  return { finding: "CONFIRMED", reasons: brief(confirmation) };
}

function brief(reasons: readonly string[]): string[] {
  const distinct = [...new Set(reasons)];
  const more = distinct.length - REASONS_KEPT;
  return more > 0 ? [...distinct.slice(0, REASONS_KEPT), `and ${more} more`] : distinct;
}

function gapsOf(episode: Episode, proofs: readonly Proof[], gaps: readonly Gap[]): Objection[] {
  const isMine = (record: string): boolean => proofs.some(({ held }) => recordKey(held) === record);
  return gaps
    .filter((gap) => overlaps(gap, episode) && (gap.record === undefined || isMine(gap.record)))
    .map(({ reason }) => ({ doubt: reason }));
}

function ownedChanges({ owners }: Attribution): Map<Episode | undefined, Change[]> {
  return groupBy(owners.keys(), (change) => owners.get(change));
}
