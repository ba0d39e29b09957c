import type { Change, Expected, Gap, Intent, Lookup, Mark, Span } from "../findings/facts.ts";
import type { Answer } from "../findings/fhir/intent.ts";
import type { Request } from "../findings/request.ts";

/** What happened between two cuts. The changes of one record are in the order in which they were made. */
export interface Reading {
  readonly changes: readonly Change[];
  readonly gaps: readonly Gap[];
}

/**
 * A system of record. It only reads, and it never judges. `pin` and `cut` are called one at a time, with rising marks;
 * any of the rest may run beside them.
 */
export interface System {
  /** It can say which changes are the agent's long after a write, so a recheck reads its changes too. */
  readonly audited?: boolean;
  /** Two changes to one record show as one, unless a pin with `isSharp` comes between them. */
  readonly isCoarse?: boolean;
  /** How many lookups it may be asked for at once. */
  readonly width?: number;
  /** Fixes the present state as a baseline. A write waits for this, so it must be quick unless `isSharp`. */
  pin(mark: Mark, isSharp?: boolean): Promise<void>;
  /** Fixes the present state as the end of the next reading. `open` is what the writes under way expect. */
  cut(mark: Mark, open: readonly Expected[]): Promise<void>;
  /** What changed up to a cut, since the one before. */
  read(mark: Mark): Promise<Reading>;
  /** The records under an expectation's key, or the one with this id. Nothing where changes alone settle it. */
  find(expected: Expected, id?: string): Promise<Lookup | undefined>;
  /** No write is open: nothing need be held or remembered until the next pin. */
  rest(): void;
  close(): Promise<void>;
}

/** How a service's requests are to be understood. */
export interface Protocol {
  /** The bodies of replies matter. */
  readonly readsReplies: boolean;
  isRead(method: string, target: string): boolean;
  /** Reads what must be known before a write is forwarded. The result gives its intent, with or without a reply. */
  plan(request: Request): Promise<(answer?: Answer) => Intent>;
}

/**
 * When a change happened, among looks in rising order. `sees` gives `undefined` where it cannot tell, which widens the
 * span. A change that the first look may have seen has no known beginning.
 */
export function spanAmong<Look extends { readonly mark: Mark }>(
  looks: readonly Look[],
  sees: (look: Look) => boolean | undefined,
): Span {
  let to = looks.at(-1)?.mark ?? 0;
  const unseen = looks.findLast((look) => {
    const isSeen = sees(look);
    if (isSeen) to = look.mark;
    return isSeen === false;
  });
  return { from: unseen?.mark ?? -1, to };
}

/** Joins changes with the same name, such as the steps of one transaction on one row, into what they came to. */
export function joined<Step extends Change>(changes: readonly Step[], nameOf: (change: Step) => string): Step[] {
  const wholes = new Map<string, Step>();
  for (const change of changes) {
    const first = wholes.get(nameOf(change));
    wholes.set(nameOf(change), first ? { ...first, after: change.after } : change);
  }
  return [...wholes.values()].filter(({ before, after }) => before ?? after);
}
