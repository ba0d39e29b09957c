import type { Json } from "../base/json.ts";

/** What the agent is told in shadow by a tool with no `simulate`. */
export const DEFAULT_SIMULATION = { ok: true };

/** What a tool's body is given beside its arguments. */
export interface ToolContext {
  /** Unique to this action. Send it as the `Idempotency-Key` header, and `watch` joins its finding to the action. */
  readonly idempotencyKey: string;
}

/** A write that was simulated earlier in the same shadow run. */
export interface SimulatedWrite {
  readonly tool: string;
  readonly args: Json;
  readonly result?: Json;
}

export interface ToolOptions<Args, Result> {
  /** What the agent is told in shadow: a value, or a function that may throw `ToolRefusal` as the real tool would. */
  readonly simulate?: Result | ToolBody<Args, Result>;
  /** For a read in shadow: changes its real result to show the run's own simulated writes. */
  readonly overlay?: (
    result: Result,
    run: { readonly args: Args; readonly writes: readonly SimulatedWrite[] },
  ) => Result | Promise<Result>;
  /** Values from outside the arguments that rules read as `facts`. It is called before each verdict, in shadow too. */
  readonly facts?: (args: Args) => object | Promise<object>;
  /** Compensates for one live action. `shadowgate undo` calls it, with the recorded arguments and result. */
  readonly undo?: (args: Args, result: Result, context: ToolContext) => unknown;
}

export interface PlainToolOptions<Args, Result> extends ToolOptions<Args, Result> {
  /**
   * A zod schema or a JSON Schema of the arguments. The config is checked against it at set-up, and `init --module`
   * drafts from it. It checks no call: the config's `args` do.
   */
  readonly schema?: object;
}

export interface CallOptions {
  /** The model's id for the call. With it, a second delivery of the call is told from a new one. */
  readonly callId?: string;
}

export type ToolBody<Args, Result> = (args: Args, context: ToolContext) => Result | Promise<Result>;

/** A tool behind the gate. Blocked or pending, it throws a `ShadowgateError`. */
export type GatedTool<Args, Result> = unknown extends Args
  ? (args?: Args, options?: CallOptions) => Promise<Result>
  : (args: Args, options?: CallOptions) => Promise<Result>;

/** One call of a tool, with all that is needed to run it or to stand in for it. */
export interface Invocation<Args, Result> extends ToolOptions<Args, Result>, CallOptions {
  readonly tool: string;
  readonly args: Args;
  /** The arguments as the model sent them, where a schema has since filled in or transformed some. */
  readonly sent?: unknown;
  /** Where in the framework's loop the call was made. It tells apart calls to which a provider gave one id. */
  readonly step?: string;
  /** The arguments are a reviewer's, given in the framework's own review step, and not the model's. */
  readonly isEdited?: boolean;
  readonly body: ToolBody<Args, Result>;
  /** Whether a result is an error that the framework has turned into a value. */
  readonly isError?: (result: unknown) => boolean;
}

/** A call as the model asked for it. */
export type ProposedCall = Pick<Invocation<unknown, unknown>, "tool" | "args" | "sent" | "callId" | "step" | "facts">;
