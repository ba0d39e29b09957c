import type { Json } from "./json.ts";

/** An earlier call of the run that ended well, or a read that did not. */
export interface EarlierCall {
  readonly tool: string;
  readonly args: Json;
  /** Absent if the tool gave nothing, or if its result was not kept. */
  readonly result?: Json;
  /** Expressions do not see it, but `latest` does not reach past it to an older answer. */
  readonly isFailedRead?: boolean;
}

/**
 * What expressions see as `history`, oldest first. One run's list is only ever added to, so whatever is worked out from it
 * may be kept for as long as the list itself is.
 */
export type CallHistory = readonly EarlierCall[];

export const NO_HISTORY: CallHistory = Object.freeze([]);
