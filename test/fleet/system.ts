// The real gate and operations, behind the same verbs as the reference model.
import { loadConfig } from "../../src/config/load.ts";
import { Gate } from "../../src/gate/gate.ts";
import { ShadowgateError, ToolRefusal } from "../../src/index.ts";
import type { Ledger } from "../../src/ledger/ledger.ts";
import { demote } from "../../src/operations/demote.ts";
import { kill } from "../../src/operations/kill.ts";
import { APPROVAL_ABOVE, APPROVAL_HOURS, type Delivery, TOTAL } from "./reference.ts";

export const DANA = { by: "dana" };

interface Deployed {
  safeguards: number;
  hasLiveTools: boolean;
}

function configOf({ safeguards, hasLiveTools }: Deployed) {
  const issue_refund = { approve: `args.amount > ${APPROVAL_ABOVE}`, target: ["order"], exposure: "args.amount" };
  const support = {
    tools: { issue_refund },
    live_tools: hasLiveTools ? ["issue_refund"] : [],
    approval_expiry: `${APPROVAL_HOURS}h`,
    tripwires: [{ name: "payout", tools: ["issue_refund"], total: TOTAL, per: `${30 + safeguards}d` }],
  };
  return loadConfig({ agents: { support } });
}

/** Whether an operation was accepted. Any error but a refusal is a fault. */
export function isAccepted(operation: Promise<unknown>) {
  return operation.then(
    () => true,
    (error) => (error.code === "refused" ? false : Promise.reject(error)),
  );
}

export class System {
  readonly ledger: Ledger;
  readonly payments: object[] = [];
  /** The ids of claims and of requests for approval, in the order they were made. */
  readonly claims: string[] = [];
  readonly requests: string[] = [];
  readonly #gates = new Map<string, Gate>();

  constructor(ledger: Ledger) {
    this.ledger = ledger;
  }

  /** A new agent object, which remembers nothing, as after a restart. */
  agent(deployed: Deployed, prompt: string) {
    const key = `${deployed.safeguards} ${deployed.hasLiveTools}`;
    if (!this.#gates.has(key)) this.#gates.set(key, new Gate(configOf(deployed), this.ledger));
    return this.#gates.get(key)!.agent("support", { release: { prompt } });
  }

  /** A crash is a run that never takes another step. This gives nothing for one, or for an agent that throws. */
  async deliver(deployed: Deployed, { case: id, release, turn, order, amount, fate, meanwhile }: Delivery) {
    const agent = await this.agent(deployed, release);
    const own = new Error("the agent's own error");
    return new Promise((resolve, reject) => {
      const crash = () => new Promise(() => resolve(undefined));
      const refund = agent.tool("issue_refund", async (args: object, { idempotencyKey }) => {
        this.claims.push(idempotencyKey);
        if (fate === "tool refuses") throw new ToolRefusal("no such order");
        this.payments.push({ case: id, ...args });
        if (fate === "tool times out") throw new Error("timed out");
        if (fate === "crash in the tool") await crash();
      });
      const run = agent.runCase({ id, turn }, async () => {
        if (fate === "crash before the call") await crash();
        if (meanwhile === "kill") await kill(this.ledger, "support", DANA);
        if (meanwhile === "demote") await isAccepted(demote(this.ledger, "support", { percent: 0, ...DANA }));
        await refund({ order, amount }).catch((error) => this.#noteRequest(error));
        if (fate.startsWith("crash")) await crash();
        if (fate === "agent throws") throw own;
      });
      run.then(resolve, (error) => (error === own ? resolve(undefined) : reject(error)));
    });
  }

  async close() {
    await Promise.all([...this.#gates.values()].map((gate) => gate.close()));
  }

  #noteRequest(error: unknown) {
    const id = error instanceof ShadowgateError && error.code === "approval_required" && error.verdict?.action;
    if (id && !this.requests.includes(id)) this.requests.push(id);
  }
}
