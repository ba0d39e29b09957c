import { canonical } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { AgentSpec } from "../base/spec.ts";
import { definitionForm } from "../identity/definition.ts";
import { refusal, verdictFrom } from "./call/refusal.ts";
import { LocalAgent } from "./protocol/local.ts";
import type { ToolDefinitions, ToolProfile } from "./protocol/messages.ts";
import type { AgentChannel } from "./protocol/transport.ts";
import type { ActionInput } from "./record/decisions.ts";
import {
  type ActiveRun,
  enclosingRuns,
  onlyObserves,
  type RunContext,
  type RunResult,
  startRun,
} from "./run/active-run.ts";
import type { CaseInput } from "./run/open.ts";
import { isOtherAgent, join } from "./run/trial-run.ts";
import { checkArgumentPaths } from "./schema/argument-paths.ts";
import { type DeclaredTool, plainTool } from "./schema/declared-tool.ts";
import { inSpan } from "./telemetry.ts";
import type {
  CallOptions,
  GatedTool,
  Invocation,
  PlainToolOptions,
  ProposedCall,
  ToolBody,
  ToolContext,
} from "./tool.ts";

/** @internal */
export type Undo = (args: unknown, result: unknown, context: ToolContext) => unknown;

/** @internal Runs the agent's code, so that an adapter can follow its framework meanwhile. */
export type Watcher = <Value>(run: ActiveRun, work: () => Promise<Value>) => Promise<Value>;

/** One release of one agent, behind the gate. Get it from `gate.agent`. */
export class Agent {
  readonly name: string;
  /** @internal The `undo` of each tool that has one. */
  readonly undos = new Map<string, Undo>();
  /** @internal Each tells whether what the agent's code returned is its framework's word for a pause. */
  readonly pauseTests = new Set<(value: unknown) => boolean>();
  /** @internal Each is wrapped round the agent's code in every run, by its framework's name. */
  readonly watchers = new Map<string, Watcher>();
  /** @internal Set while `init` drafts a config, when no case is run. It collects each tool that is declared. */
  survey?: Map<string, DeclaredTool>;
  /** The release of `gate.agent`, before any tool is defined. */
  readonly #connected: AgentChannel;
  readonly #definitions = new Map<string, Json>();
  #channel: AgentChannel;
  #hasRun = false;

  /** @internal */
  constructor(channel: AgentChannel) {
    this.name = channel.profile.agent;
    this.#connected = channel;
    this.#channel = channel;
  }

  /** The release's fingerprint. */
  get release(): string {
    return this.#channel.release;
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
    options: PlainToolOptions<Args, NoInfer<Result>> = {},
  ): GatedTool<Args, Result> {
    this.declare(plainTool(name, options.schema));
    if (options.undo) this.undos.set(name, options.undo as Undo);
    const { simulate, overlay, facts } = options;
    const gated = (args: Args, call?: CallOptions): Promise<Result> =>
      this.invoke({ tool: name, body, simulate, overlay, facts, args, callId: call?.callId });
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
    const trialRun = enclosingRuns().find(({ standIn }) => standIn);
    if (trialRun && !isOtherAgent(this.#channel, trialRun)) return join(this.#channel, trialRun, work);
    const attributes = { "gen_ai.agent.name": this.name, "shadowgate.release": this.release };
    return inSpan("shadowgate.run", attributes, async (span) => {
      const run = await startRun(this.#channel, input);
      const watched = [...this.watchers.values()].reduce<() => Promise<Value>>(
        (inner, watcher) => () => watcher(run, inner),
        async () => work(run.context),
      );
      try {
        return await run.perform(watched, (value) => this.isPaused(run, value));
      } finally {
        const { id, mode } = run.channel.opened;
        const status = run.finished?.run_status;
        span.setAttributes({ "shadowgate.run": id, "shadowgate.mode": mode, "shadowgate.status": status });
      }
    });
  }

  /** Whether this release should handle a case, live. At most one does, so use it to route between releases. */
  async wouldAct({ id, sliceKey }: Pick<CaseInput, "id" | "sliceKey">): Promise<boolean> {
    return (await this.#channel.wouldAct({ case: id, slice_key: sliceKey })).would_act && !onlyObserves();
  }

  /** Records what people did on a case. No actions is a decision too. A newer one from a source replaces its older. */
  async recordDecision(
    caseId: string,
    actions: readonly ActionInput[],
    { source }: { readonly source?: string } = {},
  ): Promise<void> {
    await this.#channel.recordDecision(caseId, { source, actions });
  }

  /** @internal What a client may know of the config's tools. */
  get tools(): ReadonlyMap<string, ToolProfile> {
    return this.#channel.tools;
  }

  /** @internal The whole config, which only a gate in this process has. Adapters use `tools`. */
  get spec(): AgentSpec {
    if (this.#channel instanceof LocalAgent) return this.#channel.deployment.spec;
    throw new Error(`the config of \`${this.name}\` is on its server`);
  }

  /** @internal The run of this agent that the calling code is inside. From a shadow run, no live one is in reach. */
  get activeRun(): ActiveRun | undefined {
    const runs = enclosingRuns();
    const own = runs.findLast((run) => run.channel.agent.profile.agent === this.name);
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
    const blocked = { verdict: "blocked", code: "outside_run", reason: "no run is open" } as const;
    return Promise.reject(refusal(verdictFrom(this.name, invocation.tool, blocked)));
  }

  /** @internal The model proposed this call, and the framework's own review step has held it back. */
  async overruled(proposal: ProposedCall): Promise<void> {
    if (this.tools.get(proposal.tool)?.effect !== "read") await this.activeRun?.overruled(proposal);
  }

  /** @internal Refuses a config that names an argument which the tool never gets. */
  declare(tool: DeclaredTool): void {
    this.survey?.set(tool.name, tool);
    const profile = this.tools.get(tool.name);
    if (profile && tool.shape) checkArgumentPaths(profile, tool.shape());
  }

  /** @internal Adds what a model is told of a tool (its description and schema) to the release's fingerprint. */
  define(tool: string, definition: Json): void {
    const known = this.#definitions.get(tool);
    if (known !== undefined && normalText(known) === normalText(definition)) return;
    if (this.#hasRun) {
      throw new ShadowgateError(
        "invalid_input",
        `the definition of \`${tool}\` is new or changed, after runs have begun`,
        {
          help: "it is part of the release: gate every tool once before the first runCase, or get a new agent from gate.agent",
        },
      );
    }
    this.#definitions.set(tool, definition);
    this.defineAll({ tool_definitions: Object.fromEntries(this.#definitions) });
  }

  /** @internal Makes the release that of `gate.agent` with these definitions, in place of any given before. */
  defineAll(definitions: ToolDefinitions): void {
    this.#channel = this.#connected.withDefinitions(definitions);
  }
}

function normalText(definition: Json): string {
  return canonical(definitionForm(definition));
}
