/** What the matching needs to know of a value, to avoid trying every pair. */
export interface MatchKeys {
  /** Equal for values that cannot be told apart. */
  readonly identity: string;
  /** Equal for any two values that might match. */
  readonly family: string;
  /** Two values match only if their positions are no more than `slack` apart. */
  readonly position: number;
  readonly slack: number;
}

export interface Matcher<Item, Value extends MatchKeys> {
  readonly keys: (item: Item) => Value;
  readonly matches: (left: Value, right: Value) => boolean;
}

/** Items of one side that cannot be told apart, and how much of their summed weight is still unmatched. */
export interface Pile<Item, Value> {
  readonly value: Value;
  readonly items: Item[];
  spare: number;
  /** On the right side: how much each left pile has taken. */
  readonly takers: Map<Pile<Item, Value>, number>;
}

/** What is left of each side once as many pairs as possible are removed. The order of the input does not matter. */
export function unmatched<Item, Value extends MatchKeys>(
  left: readonly Item[],
  right: readonly Item[],
  matcher: Matcher<Item, Value>,
): [Item[], Item[]] {
  const rest = (piles: Pile<Item, Value>[]): Item[] =>
    piles.flatMap(({ items, spare }) => items.slice(items.length - spare));
  const [lefts, rights] = balance(left, right, matcher, () => 1);
  return [rest(lefts), rest(rights)];
}

/**
 * Sets as much of the left side's weight as possible against matching weight on the right: a maximum flow. Taking the
 * first fit would not do, because with a tolerance A may match B, and B match C, while A does not match C.
 */
export function balance<Item, Value extends MatchKeys>(
  left: readonly Item[],
  right: readonly Item[],
  { keys, matches }: Matcher<Item, Value>,
  weight: (item: Item) => number,
): [Pile<Item, Value>[], Pile<Item, Value>[]] {
  const lefts = pileUp(left, keys, weight);
  const rights = pileUp(right, keys, weight);
  const side = { all: rights, open: rights.filter(({ spare }) => spare > 0), exhausted: new Set<Pile<Item, Value>>() };
  for (const pile of lefts) {
    while (pile.spare > 0 && augment(pile, side, matches));
  }
  return [lefts, rights];
}

function pileUp<Item, Value extends MatchKeys>(
  items: readonly Item[],
  keys: (item: Item) => Value,
  weight: (item: Item) => number,
): Pile<Item, Value>[] {
  const piles = new Map<string, Pile<Item, Value>>();
  for (const item of items) {
    const value = keys(item);
    const pile: Pile<Item, Value> = piles.get(value.identity) ?? { value, items: [], spare: 0, takers: new Map() };
    piles.set(value.identity, pile);
    pile.items.push(item);
    pile.spare += weight(item);
  }
  return [...piles.values()].sort(
    (a, b) => order(a.value, b.value.family, b.value.position) || (a.value.identity < b.value.identity ? -1 : 1),
  );
}

function order(value: MatchKeys, family: string, position: number): number {
  if (value.family === family) return value.position - position;
  return value.family < family ? -1 : 1;
}

/** The index of the first sorted pile that does not come before the given place. */
function indexOf(piles: readonly { readonly value: MatchKeys }[], family: string, position: number): number {
  let [low, high] = [0, piles.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const pile = piles[middle];
    if (pile && order(pile.value, family, position) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The sorted piles that are close enough to a value to be worth trying. */
function* near<P extends { readonly value: MatchKeys }>(
  piles: readonly P[],
  { family, position, slack }: MatchKeys,
): Generator<P> {
  const end = indexOf(piles, family, position + slack);
  for (let at = indexOf(piles, family, position - slack); at < end; at++) yield piles[at] as P;
}

interface RightSide<P> {
  readonly all: readonly P[];
  /** Those with weight to spare. */
  readonly open: P[];
  /** Those from which a search has found no way to spare weight. No later search can. */
  readonly exhausted: Set<P>;
}

/** A left pile that the search has reached, and the right pile that it would give up to the one before it. */
interface Step<P> {
  readonly left: P;
  readonly from?: { readonly step: Step<P>; readonly right: P };
}

/** Finds `start` some weight on the right, moving earlier takers elsewhere if need be. */
function augment<Item, Value extends MatchKeys>(
  start: Pile<Item, Value>,
  { all, open, exhausted }: RightSide<Pile<Item, Value>>,
  matches: (left: Value, right: Value) => boolean,
): boolean {
  const { family } = start.value;
  if (open[indexOf(open, family, Number.NEGATIVE_INFINITY)]?.value.family !== family) return false;
  const seen = new Set([start]);
  const steps: Step<Pile<Item, Value>>[] = [{ left: start }];
  for (const step of steps) {
    const { value } = step.left;
    for (const free of near(open, value)) {
      if (!matches(value, free.value)) continue;
      shift(start, step, free);
      if (!(free.spare > 0)) open.splice(open.indexOf(free), 1);
      return true;
    }
    for (const right of near(all, value)) {
      if (right.spare > 0 || seen.has(right) || exhausted.has(right) || !matches(value, right.value)) continue;
      seen.add(right);
      for (const [left, taken] of right.takers) {
        if (taken <= 0 || seen.has(left)) continue;
        seen.add(left);
        steps.push({ left, from: { step, right } });
      }
    }
  }
  for (const pile of seen) exhausted.add(pile);
  return false;
}

function shift<P extends Pile<unknown, MatchKeys>>(start: P, last: Step<P>, free: P): void {
  const moves: [right: P, left: P, sign: number][] = [[free, last.left, 1]];
  let amount = Math.min(start.spare, free.spare);
  for (let step = last; step.from; step = step.from.step) {
    const { right, step: before } = step.from;
    amount = Math.min(amount, right.takers.get(step.left) ?? 0);
    moves.push([right, step.left, -1], [right, before.left, 1]);
  }
  for (const [right, left, sign] of moves) right.takers.set(left, (right.takers.get(left) ?? 0) + sign * amount);
  start.spare -= amount;
  free.spare -= amount;
}
