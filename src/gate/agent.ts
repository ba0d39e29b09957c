import { canonical } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { AgentSpec, ReleaseParts } from "../base/spec.ts";
import { PEOPLE } from "../base/words.ts";
import { extendRelease } from "../config/release.ts";
import { type ActiveRun, enclosingRuns, type RunContext, type RunResult, startRun } from "./active-run.ts";
import { type CaseInput, wouldAct } from "./assign.ts";
import { unrecorded } from "./attempt.ts";
import { type ActionInput, recordDecision } from "./decisions.ts";
import { type Deployment, deploy } from "./deployment.ts";
import { isBystander, join } from "./driven.ts";
import { refusal } from "./refusal.ts";
import { inSpan } from "./telemetry.ts";
import type { CallOptions, GatedTool, Invocation, ToolBody, ToolContext, ToolOptions } from "./tool.ts";

/** @internal */
export type Undo = (args: unknown, result: unknown, context: ToolContext) => unknown;

/** One release of one agent, behind the gate. Get it from `gate.agent`. */
export class Agent {
  readonly name: string;
  /** @internal The `undo` of each tool that has one. */
  readonly undos = new Map<string, Undo>();
  /** @internal Each tells whether what the agent's code returned is its framework's word for a pause. */
  readonly pauseTests = new Set<(value: unknown) => boolean>();
  readonly #baseParts: ReleaseParts;
  readonly #definitions = new Map<string, string>();
  readonly #onNotice: () => void;
  #deployment: Deployment;
  #hasRun = false;

  /** @internal */
  constructor(deployment: Deployment, onNotice: () => void = () => undefined) {
    this.name = deployment.spec.name;
    this.#deployment = deployment;
    this.#baseParts = deployment.release.parts;
    this.#onNotice = onNotice;
  }

  /** The release's fingerprint. */
  get release(): string {
    return this.#deployment.release.id;
  }

  /**
   * Puts a tool behind the gate. In shadow its body is entered only if the config says `effect: read`.
   *
   * @example
   * const refund = support.tool("issue_refund", (args, { idempotencyKey }) => payments.refund(args, idempotencyKey));
   */
  tool<Args, Result>(
    name: string,
    body: ToolBody<Args, Result>,
    options: ToolOptions<Args, NoInfer<Result>> = {},
  ): GatedTool<Args, Result> {
    if (options.undo) this.undos.set(name, options.undo as Undo);
    const { simulate, overlay } = options;
    const gated = (args: Args, call?: CallOptions): Promise<Result> =>
      this.invoke({ tool: name, body, simulate, overlay, args, callId: call?.callId });
    return gated as GatedTool<Args, Result>;
  }

  /**
   * Runs the agent on a case. Gated tools work only inside `work`. A kill, a closed lock or a pending approval sets the
   * result's `status`; an error of the agent's own is recorded and thrown again.
   *
   * @example
   * const run = await support.runCase({ id: ticket.id }, () => answer(ticket));
   * if (run.handledBy === "people") await queue.add(ticket);
   */
  runCase<Value>(input: CaseInput, work: (run: RunContext) => Value | Promise<Value>): Promise<RunResult<Value>> {
    this.#hasRun = true;
    const driven = enclosingRuns().find(({ standIn }) => standIn);
    if (driven && !isBystander(this.#deployment, driven)) return join(this.#deployment, driven, work);
    const attributes = { "gen_ai.agent.name": this.name, "shadowgate.release": this.release };
    return inSpan("shadowgate.run", attributes, async (span) => {
      const run = await startRun(this.#deployment, input);
      try {
        return await run.perform(work, (value) => this.isPaused(run, value));
      } finally {
        const { id, mode, status } = run.attempt.run;
        span.setAttributes({ "shadowgate.run": id, "shadowgate.mode": mode, "shadowgate.status": status });
        if (mode === "live" && status !== "completed") this.#onNotice();
      }
    });
  }

  /** Whether `runCase` would now give this case to this release, live. Use it to route between two releases. */
  async wouldAct(input: Pick<CaseInput, "id" | "sliceKey">): Promise<boolean> {
    return wouldAct(this.#deployment, input);
  }

  /** Records what people did on a case. No actions is a decision too. A newer one from a source replaces its older. */
  async recordDecision(
    caseId: string,
    actions: readonly ActionInput[],
    { source = PEOPLE }: { readonly source?: string } = {},
  ): Promise<void> {
    const { ledger, spec } = this.#deployment;
    await recordDecision(ledger, spec, { case: caseId, source, actions });
  }

  /** @internal */
  get spec(): AgentSpec {
    return this.#deployment.spec;
  }

  /** @internal The run of this agent that the calling code is inside. From a shadow run, no live one is in reach. */
  get activeRun(): ActiveRun | undefined {
    const runs = enclosingRuns();
    const own = runs.findLast((run) => run.attempt.deployment.spec.name === this.name);
    return own?.context.mode === "live" && runs.at(-1)?.context.mode === "shadow" ? undefined : own;
  }

  /** @internal Whether the agent's code, having returned this, has left its framework waiting. */
  isPaused(run: ActiveRun, returned: unknown): boolean {
    return run.pauses.size > 0 || [...this.pauseTests].some((isPause) => isPause(returned));
  }

  /** @internal One call through the gate. `tool` and every adapter come here. */
  invoke<Args, Result>(invocation: Invocation<Args, Result>): Promise<Result> {
    const run = this.activeRun;
    if (run) return run.standIn ? run.standIn(invocation, run) : run.call(invocation);
    return Promise.reject(refusal(unrecorded(this.name, invocation.tool, "outside_run", "no run is open").verdict));
  }

  /** @internal Adds what a model is told of a tool (its description and schema) to the release's fingerprint. */
  define(tool: string, definition: Json): void {
    const text = canonical(definition);
    if (this.#definitions.get(tool) === text) return;
    if (this.#hasRun) {
      throw new ShadowgateError(
        "invalid_input",
        `the definition of \`${tool}\` is new or changed, after runs have begun`,
        {
          help: "it is part of the release: gate every tool once before the first runCase, or get a new agent from gate.agent",
        },
      );
    }
    this.#definitions.set(tool, text);
    const { ledger, spec } = this.#deployment;
    const parts = extendRelease(this.#baseParts, { tool_definitions: Object.fromEntries(this.#definitions) }, "");
    this.#deployment = deploy(ledger, spec, parts);
  }
}
