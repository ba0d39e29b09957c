import type { Json, JsonObject } from "../../base/json.ts";
import type { Origin } from "../../base/records.ts";
import type { CallScope, ToolSpec } from "../../base/spec.ts";
import type { Effect } from "../../base/words.ts";
import type { CallIdentity } from "../../identity/call.ts";
import type { RedactionKey } from "../../identity/redaction.ts";
import type { Claims } from "../../ledger/queries/claims.ts";
import type { RunEvent } from "../../ledger/streams/run-events.ts";
import type { AttemptState, RecordedAction, RunState } from "../../ledger/streams/run-state.ts";
import type { ReleaseState } from "../../rollout/authority.ts";
import type { ControlEvent } from "../../rollout/control.ts";
import type { MeterPeriod, Meters } from "../../rollout/limits.ts";
import type { History } from "../../rollout/tripwires/check.ts";
import type { ToolOutcome } from "./ending.ts";
import type { Malformed } from "./judge.ts";

export interface Call {
  readonly tool: string;
  readonly args: Json;
  /** The arguments as the model sent them, where a schema has made something else of them. */
  readonly sent?: Json;
  /** Facts that the caller's code gave, or why it could give none. */
  readonly facts?: JsonObject;
  readonly factsError?: string;
  readonly callId?: string;
  readonly step?: string;
  /** The number that a remote caller gave this request within its attempt. A resend has the same one. */
  readonly request?: number;
  /** It came over a network with no `request` number, so any equal call with its id may be a resend. */
  readonly mayBeResent?: boolean;
  /** What the framework's own review step had to do with it, if anything. */
  readonly review?: Exclude<Origin, "redelivered">;
  /** Why the arguments could not be read as JSON, if they could not. */
  readonly malformed?: Malformed;
  /** The caller will show this read the run's simulated writes. */
  readonly hasOverlay?: boolean;
  /** What a simulation would give, where that is known beforehand. It saves a second step. */
  readonly simulation?: ToolOutcome;
  /** The caller only asks whether it must wait for a person. Any other verdict is left for the real call to get. */
  readonly isQuestion?: boolean;
}

/** Everything that one call is decided on, loaded under the locks. */
export interface CallState extends ReleaseState {
  readonly run: RunState;
  readonly attempt: AttemptState;
  readonly identity: CallIdentity;
  /** Loaded for a live call that is not a read. Without them no such call is allowed. */
  readonly claims?: History & Pick<Claims, "last" | "holderOf">;
  /** Given for a call that is under a limit. */
  readonly meters?: Meters;
  readonly limitsPerRun?: boolean;
  readonly redactionKey?: RedactionKey;
}

/** What to append. The call's answer is the action that it is `recalled` from, or else the one that it adds. */
export interface CallDecision {
  readonly events: readonly RunEvent[];
  readonly recalled?: RecordedAction;
  /** A tripwire flips the kill switch in the same transaction. */
  readonly kill?: ControlEvent;
  /** What the body is to be given, where that is an approved request's arguments. */
  readonly approvedArgs?: Json;
  /** The id of the action that a duplicate repeats. */
  readonly repeats?: string;
  /** Set where nothing is decided yet: load these into the meters, and ask again. */
  readonly unloaded?: readonly MeterPeriod[];
}

/** A call together with all that the gate knows of it. */
export interface CallSubject extends CallState {
  readonly call: Call;
  readonly tool: ToolSpec | undefined;
  readonly effect: Effect;
  readonly scope: CallScope;
  readonly request: RecordedAction | undefined;
}
