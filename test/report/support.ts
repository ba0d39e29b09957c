import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { importDecisions, importRuns } from "../../src/gate/record/import.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { writeReport } from "../../src/report/write.ts";
import { shadowgate } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";

export const SUPPORT = {
  release: { model: "scripted" },
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: { exposure: "args.amount", allow: "args.amount > 0", compare: { ignore: ["note"] } },
    escalate: { effect: "handoff" },
  },
  rules: [{ name: "large-refund", action: "audit", tools: ["issue_refund"], when: "args.amount > 100" }],
  criteria: { shadow: { cases: 20, agreement: 0.8, cost_per_case: 0.1 } },
};

export const refund = (amount, more = {}) => ({ tool: "issue_refund", args: { order_id: "A17", amount, ...more } });
export const escalate = { tool: "escalate", args: {} };

/** What the agent did and what was decided, for 17 cases that match and 3 that are safer. */
export const GOOD_WORK = Array.from({ length: 20 }, (_, at) => ({
  calls: [at < 17 ? refund(40) : escalate],
  decided: [refund(40)],
}));

/** A folder with a config, and a ledger that holds the given work. */
export async function project(work: any[], support: any = SUPPORT) {
  const dir = scratch();
  const configure = (agent) =>
    writeFileSync(join(dir, "shadowgate.yaml"), JSON.stringify({ agents: { support: agent } }));
  const config = () => loadConfig(join(dir, "shadowgate.yaml"));
  const spec = () => config().agents.get("support")!;
  configure(support);
  const ledger = await Ledger.open(config().ledger, { create: true });
  onTestFinished(() => ledger.close());

  async function* each(items, make) {
    for (const [at, item] of items.entries()) yield { place: "test", case: `T-${at + 1}`, ...make(item, at), ...item };
  }
  const decide = (decisions) =>
    importDecisions(
      ledger,
      spec(),
      each(decisions, () => ({ source: "people" })),
    );
  async function record(cases) {
    await importRuns(
      ledger,
      spec(),
      each(cases, (_, at) => ({ cost: 0.016, durationMs: 5205 + 10 * at })),
    );
    await decide(cases.map((item) => ({ ...item, actions: item.decided })));
  }
  async function report() {
    const { html, json } = await writeReport(ledger, spec(), { out: join(dir, "out") });
    return { file: html, html: readFileSync(html, "utf8"), json: JSON.parse(readFileSync(json, "utf8")) };
  }
  await record(work);
  return { dir, ledger, spec, configure, record, decide, report, run: (...args) => shadowgate(args, { cwd: dir }) };
}
