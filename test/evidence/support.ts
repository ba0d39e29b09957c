import { loadConfig } from "../../src/config/load.ts";

export const specOf = (tools) => loadConfig({ agents: { support: { tools } } }).agents.get("support")!;

export const SUPPORT = specOf({
  lookup: { effect: "read" },
  refund: {
    exposure: "args.amount",
    target: ["order"],
    failed: 'result.startsWith("Error")',
    compare: { ignore: ["note"], tolerance: { amount: 0.01 } },
  },
  deny: { exposure: "0" },
  cancel: {},
  escalate: { effect: "handoff" },
  email: { effect: "contact", compare: false },
});

export const refund = (amount, more = {}) => ({ tool: "refund", args: { order: "A17", amount, ...more } });
export const call = (tool, args = {}) => ({ tool, args });

/** A completed shadow run of the given calls, with the people's decision if there is one. */
export function evidenceOf(calls, decided?, { run = {}, ...rest }: any = {}): any {
  const verdict = run.mode === "live" ? "allowed" : "simulated";
  const actions = calls.map((each, at) => ({ id: `a${at}`, at: 0, effect: "write", verdict, audits: [], ...each }));
  return {
    run: { id: "r", case: "T-1", mode: "shadow", status: "completed", at: 0, conversation: [], actions, ...run },
    decisions: decided ? [{ source: "people", at: 0, replaced: 0, actions: decided }] : [],
    findings: [],
    ...rest,
  };
}
