import type { Attribution } from "./attribution.ts";
import type { Change, Episode, Expected, Gap, Lookup, Spent } from "./facts.ts";
import type { Wording } from "./wording.ts";

/** All that is known when some windows end. */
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

/** The facts, once the changes have been shared out among the episodes. */
export interface Scene extends Facts, Attribution {
  /** Open and closed alike. */
  readonly episodes: readonly Episode[];
}
