import { isDeepStrictEqual } from "node:util";
import { asId } from "../base/id.ts";
import type { Agent } from "../gate/agent.ts";
import type { ActiveRun } from "../gate/run/active-run.ts";
import { factsOption } from "./declare.ts";

/** A call, by its place in the framework's loop and its arguments before any schema has parsed them. */
export interface SentCall {
  readonly tool: string;
  readonly callId?: string;
  readonly step?: string;
  readonly sent: unknown;
}

export interface ModelCall extends SentCall {
  readonly messageId?: string;
  /** The arguments as the tool would get them. There are none if its schema refuses them: that is no action. */
  readonly parse: () => Promise<{ readonly args: unknown } | undefined>;
}

/**
 * What the model has proposed in one run and has not yet reached its tool. A framework's own review step may edit or
 * reject a call on the way, and the agent must get no credit for that.
 */
export class Proposals {
  /** The run takes up a pause, so a person may have had a say. Live, nothing else is recorded as a rejection. */
  isResumed = false;
  readonly #agent: Agent;
  readonly #run: ActiveRun;
  readonly #open = new Set<ModelCall>();
  /** The calls that were proposed or have arrived, by place. A framework shows one proposal many times over. */
  readonly #seen = new Map<string, SentCall[]>();

  constructor(agent: Agent, run: ActiveRun) {
    this.#agent = agent;
    this.#run = run;
  }

  add(proposal: ModelCall): void {
    const isRead = this.#agent.tools.get(proposal.tool)?.effect === "read";
    const isRewrite = this.#openInPlaceOf(proposal).some(
      ({ messageId }) => this.isResumed || (messageId !== undefined && messageId === proposal.messageId),
    );
    if (this.#isNew(proposal) && !isRead && !isRewrite) this.#open.add(proposal);
  }

  /** Notes that a call has reached its tool, and gives the open proposal that it answers to, if there is one. */
  async arrive(call: SentCall): Promise<{ readonly proposal?: ModelCall; readonly isEdited?: boolean }> {
    this.#isNew(call);
    const inPlace = this.#openInPlaceOf(call);
    // A node of the program's own may call a tool without saying which of the model's calls it is.
    const candidates = inPlace.length > 0 ? inPlace : [...this.#open];
    const unchanged = candidates.find((proposal) => this.#isUnchanged(proposal, call));
    if (unchanged) {
      this.#open.delete(unchanged);
      return { proposal: unchanged };
    }
    const [proposal] = inPlace;
    return { proposal, isEdited: proposal && (await this.#overrule(proposal)) };
  }

  /**
   * Records the proposals that never arrived. In shadow that includes those held at a pause: they may be edited outside
   * any run, and the process that resumes would find no trace of them.
   */
  async close(isFinished: boolean): Promise<void> {
    if (!isFinished && this.#run.context.mode === "live") return;
    for (const proposal of this.#open) await this.#overrule(proposal);
  }

  /** Gives whether it recorded the proposal. */
  async #overrule(proposal: ModelCall): Promise<boolean> {
    this.#open.delete(proposal);
    if ((this.#run.context.mode === "live" && !this.isResumed) || (await this.#ranEarlier(proposal))) return false;
    const { tool, callId, step, sent } = proposal;
    const parsed = await proposal.parse();
    const facts = factsOption(this.#agent, tool);
    if (parsed) await this.#agent.overruled({ tool, args: parsed.args, sent, callId, step, facts });
    return parsed !== undefined;
  }

  #openInPlaceOf(call: SentCall): ModelCall[] {
    return [...this.#open].filter((proposal) => placeOf(proposal) === placeOf(call));
  }

  /** While a step is paused, its state still shows the calls that an earlier attempt has made, edited or not. */
  async #ranEarlier({ callId, step }: SentCall): Promise<boolean> {
    if (!callId) return false;
    const { attempt: number, turn } = this.#run.channel.opened;
    return (await this.#run.calls({ call_id: asId(callId) }))
      .filter((call) => call.turn === turn && call.step === step)
      .some(({ attempt, verdict, origin }) => attempt !== number && verdict !== "pending" && origin !== "overruled");
  }

  /** With no pause, an added argument is the program's own doing, such as the id of the user who is signed in. */
  #isUnchanged(proposal: SentCall, { tool, sent }: SentCall): boolean {
    const expected = this.isResumed ? proposal.sent : { ...(sent as object), ...(proposal.sent as object) };
    return proposal.tool === tool && (isDeepStrictEqual(proposal.sent, sent) || isDeepStrictEqual(expected, sent));
  }

  #isNew(call: SentCall): boolean {
    const seen = this.#seen.get(placeOf(call)) ?? [];
    if (seen.some(({ tool, sent }) => tool === call.tool && isDeepStrictEqual(sent, call.sent))) return false;
    this.#seen.set(placeOf(call), [...seen, call]);
    return true;
  }
}

export function placeOf({ callId, step }: Pick<SentCall, "callId" | "step">): string {
  return JSON.stringify([callId || "", step]);
}
