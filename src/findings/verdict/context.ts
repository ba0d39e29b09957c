import type { Attribution } from "../attribution/attribute.ts";
import type { Expectation } from "../intent/intent.ts";
import type { WriteGroup } from "../intent/write-group.ts";
import type { AttributedChanges, Gap, Lookup, RecordChange } from "../records.ts";
import type { SafeFormatter } from "../wording/formatter.ts";

/** All that is known when some windows end. */
export interface JudgeInput {
  /** The groups still to be judged, in arrival order. */
  readonly open: readonly WriteGroup[];
  /** Those already judged whose windows overlap an open one. */
  readonly closed: readonly WriteGroup[];
  readonly changes: readonly RecordChange[];
  /** Changes that were attributed to a closed group. */
  readonly attributedEarlier: AttributedChanges;
  readonly gaps: readonly Gap[];
  /** Read just before the snapshot that ends the window, so that every change they show is also in `changes`. */
  readonly lookups: ReadonlyMap<Expectation, Lookup | Error>;
  /** Others write to the system too. */
  readonly shared: boolean;
  readonly formatter: SafeFormatter;
}

/** The input, with its changes attributed to groups. */
export interface JudgeContext extends JudgeInput, Attribution {
  /** Both the open groups and the closed ones. */
  readonly groups: readonly WriteGroup[];
}
