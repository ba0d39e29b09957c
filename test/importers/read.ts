import { join } from "node:path";
import { onTestFinished } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { readDecisions } from "../../src/importers/decisions.ts";
import { readRuns } from "../../src/importers/runs.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { readEvidence } from "../../src/ledger/queries/evidence.ts";
import { countRuns } from "../../src/ledger/queries/runs.ts";
import { scratch } from "../support/scratch.ts";

export const CONFIG = {
  agents: {
    support: {
      tools: {
        lookup_order: { effect: "read" },
        issue_refund: { args: { order_id: "string", amount: "number", note: "string?" }, exposure: "args.amount" },
        deny_request: { args: { order_id: "string" }, exposure: 0 },
        rebook: { args: { day: "date", seats: "integer?", paid: "boolean?", legs: "array?" } },
        close_ticket: { args: {} },
        untyped: {},
        escalate: { effect: "handoff" },
      },
    },
  },
} as const;

export async function all<Item>(items: AsyncIterable<Item>) {
  const found: Item[] = [];
  for await (const item of items) found.push(item);
  return found;
}

export const jsonLines = (records: unknown[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

export function runsIn(content: string | Uint8Array | unknown[], options = {}) {
  const dir = scratch({ "runs.jsonl": Array.isArray(content) ? jsonLines(content) : content });
  return all(readRuns({ file: join(dir, "runs.jsonl"), warn: () => {}, ...options }));
}

export async function callsOf(messages: unknown[]) {
  const [run] = await runsIn([{ case: "T-1", messages }]);
  return run.calls;
}

/** The actions of each case in the first of `files`. */
export async function decisionsIn(
  files: Record<string, string | Uint8Array>,
  options: any = {},
  undecided: string[] = [],
) {
  const dir = scratch(files);
  const [file, second] = Object.keys(files).map((name) => join(dir, name));
  const spec = loadConfig(CONFIG).agents.get("support");
  const input = { file, join: second, source: "people", warn: () => {}, ...options };
  const decisions = await all(readDecisions(input, spec, { withRuns: undecided, undecided }));
  return Object.fromEntries(decisions.map((decision) => [decision.case, decision.actions]));
}

/** Every run in a project's ledger, with its decisions. */
export async function evidenceIn(dir: string) {
  const config = loadConfig(join(dir, "shadowgate.yaml"));
  const [agent] = config.agents.keys();
  const ledger = await Ledger.open(config.ledger);
  onTestFinished(() => ledger.close());
  const releases = await ledger.read(() => countRuns(agent));
  return (await Promise.all(releases.map(({ release }) => all(readEvidence(ledger, { agent, release }))))).flat();
}
