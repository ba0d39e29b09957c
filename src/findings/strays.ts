import { groupBy } from "../base/group.ts";
import type { Objection, Proof } from "./examine.ts";
import { type Change, type Episode, inFlight, overlaps, within } from "./facts.ts";
import type { Scene } from "./scene.ts";
import { describeChange } from "./wording.ts";

const NAMED_IN_A_GROUP = 3;

/** Unexplained changes that are alike in time and author, and so have the same suspects. */
interface Group {
  readonly first: Change;
  readonly text: string;
  /** Those that the service was working on at the time, or else all whose windows were open. */
  readonly suspects: ReadonlySet<Episode>;
  readonly excuse: string | undefined;
}

/**
 * What the changes that no write explains mean for each episode. None that could have caused one is confirmed: the
 * likely causes are refuted, and the rest are in doubt.
 */
export function strayObjections(scene: Scene): (episode: Episode, proofs: readonly Proof[]) => Objection[] {
  const { changes, owners, spent, index } = scene;
  const isStray = (change: Change): boolean => change.by !== "other" && !owners.has(change) && !spent.has(change);
  const alike = groupBy(changes.filter(isStray), ({ from, to, by }) => `${from} ${to} ${by}`);
  const groups = [...alike.values()].flatMap((members) => groupOf(members, scene) ?? []);
  return (episode, proofs) => {
    const own = proofs.flatMap(({ held }) => index.ofRecord(held.table, held.id).filter(isStray));
    const isOwn = ({ first }: Group): boolean => own.some(({ from, to }) => from === first.from && to === first.to);
    return groups
      .filter(({ first }) => overlaps(first, episode))
      .map((group) => objectionOf(group, episode, isOwn(group)));
  };
}

function groupOf(members: readonly Change[], { episodes, shared }: Scene): Group | undefined {
  const [first] = members;
  if (!first) return undefined;
  const open = episodes.filter((episode) => overlaps(first, episode));
  const working = open.filter((episode) => inFlight(first, episode));
  const more = members.length - NAMED_IN_A_GROUP;
  const text = members.slice(0, NAMED_IN_A_GROUP).map(describeChange).join(", ");
  const suspects = working.length > 0 ? working : open;
  let excuse: string | undefined;
  if (suspects.some(({ opaque }) => opaque)) excuse = "a write that could not be checked may have done it";
  else if (first.by === "unclear" || (shared && first.by !== "agent")) excuse = "nothing shows who did it";
  return { first, text: more > 0 ? `${text}, with ${more} more changes` : text, suspects: new Set(suspects), excuse };
}

/** `isOwn`: the change undid or altered the episode's own record, which is a fault whoever was at work. */
function objectionOf({ first, text, suspects, excuse }: Group, episode: Episode, isOwn: boolean): Objection {
  if (!within(first, episode)) return { doubt: `${text}, perhaps before the write` };
  if (episode.opaque) return { doubt: text };
  if (excuse) return { doubt: `${text}, and ${excuse}` };
  if (!suspects.has(episode) && !isOwn)
    return { doubt: `${text} in this write's window, more likely by another write` };
  const others = suspects.size - (suspects.has(episode) ? 1 : 0);
  return { fault: `side write: ${text}${others > 0 ? `, by this write or one of ${others} that overlap it` : ""}` };
}
