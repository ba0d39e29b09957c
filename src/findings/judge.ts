import { groupBy } from "../base/group.ts";
import type { Finding } from "../base/words.ts";
import { attribute } from "./attribution.ts";
import { examine, type Objection, type Proof } from "./examine.ts";
import { type Change, type Episode, type Gap, overlaps, recordKey } from "./facts.ts";
import type { Facts, Scene } from "./scene.ts";
import { strayObjections } from "./strays.ts";
import type { Comparison } from "./wording.ts";

const REASONS_KEPT = 10;
const COMPARISONS_KEPT = 200;

export interface Judgement {
  readonly finding: Finding;
  readonly reasons: readonly string[];
  readonly comparisons: readonly Comparison[];
}

/** The judgement at the end of a window, with what a recheck needs. */
export interface FirstJudgement extends Judgement {
  readonly proofs: readonly Proof[];
  /** The changes that it was judged with. No later episode may use them. */
  readonly changes: readonly Change[];
}

/** Judges the episodes whose windows have ended. `CONFIRMED` is what is left when nothing at all objects. */
export function judge(due: readonly Episode[], facts: Facts): Map<Episode, FirstJudgement> {
  const { open, closed, changes, spent } = facts;
  const scene: Scene = { ...facts, ...attribute(open, changes, spent), episodes: [...closed, ...open] };
  const straysOf = strayObjections(scene);
  const owned = groupBy(scene.owners.keys(), (change) => scene.owners.get(change));

  function judgeOne(episode: Episode): FirstJudgement {
    const examined = (scene.traces.get(episode) ?? []).map((trace) => examine(trace, scene));
    const proofs = examined.flatMap((one) => one.proofs);
    const doubts = episode.doubts.map((doubt) => ({ doubt }));
    const objections: Objection[] = episode.blind
      ? doubts
      : [
          ...examined.flatMap((one) => one.objections),
          ...straysOf(episode, proofs),
          ...doubts,
          ...gapsOf(episode, proofs, scene.gaps),
        ];
    if (objections.length === 0 && examined.length === 0) objections.push({ doubt: "the request names no record" });
    const comparisons = examined.flatMap((one) => one.comparisons).slice(0, COMPARISONS_KEPT);
    const confirmation = examined.map((one) => one.confirmation);
    return { ...weigh(objections, confirmation), comparisons, proofs, changes: owned.get(episode) ?? [] };
  }

  return new Map(due.map((episode) => [episode, judgeOne(episode)]));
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
