import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { stringify } from "yaml";
import { type Case, caseOf } from "../../src/trials/cases.ts";
import { loadAgentModule } from "../../src/trials/module.ts";
import { recordedRelease, recordingsOf } from "../../src/trials/recordings.ts";
import { runCases } from "../../src/trials/run.ts";
import { jsonLines } from "../importers/read.ts";
import { openSupport } from "../support/gate.ts";
import { ROOT, scratch } from "../support/scratch.ts";

export const LIBRARY = pathToFileURL(join(ROOT, "dist/index.js")).href;
export const PACE = { concurrency: 4, timeout: 60_000 };

export const SUPPORT = {
  tools: {
    lookup: { effect: "read" },
    refund: { target: ["order"], exposure: "args.amount" },
    escalate: { effect: "handoff" },
  },
  live_tools: ["refund", "escalate"],
};

export const TICKETS = [1, 2, 3, 4, 5, 6].map((n) => ({ case: `T-${n}`, order: `ORD-${n}` }));

export const CAREFUL = `
  const { total } = await lookup({ order }).catch(() => ({}));
  const isSmall = typeof total === "number" && total <= 50;
  await (isSmall ? refund({ order, amount: total }).catch(() => escalate()) : escalate()).catch(() => {});`;

/** A scripted agent module. Each real tool notes that it was entered; order N has a total of N × 10. */
export function moduleOf(handler: string, setUp = "") {
  return `
    import { appendFileSync } from "node:fs";
    const enter = (tool) => appendFileSync(new URL("entered", import.meta.url), tool + "\\n");
    export const release = { handler: ${JSON.stringify(handler)} };
    export default async (agent) => {
      const lookup = agent.tool("lookup", ({ order }) => (enter("lookup"), { total: order.slice(4) * 10, paid: true }));
      const refund = agent.tool("refund", () => enter("refund"));
      const escalate = agent.tool("escalate", () => enter("escalate"));
      ${setUp}
      return async (input, run, turn) => { const { order } = input; ${handler} };
    };`;
}

/** A folder with a config, tickets and modules, and its ledger. */
export async function project(files: Record<string, string>, support: object = SUPPORT) {
  const dir = scratch({
    "shadowgate.yaml": stringify({ agents: { support } }),
    "tickets.jsonl": jsonLines(TICKETS),
    "careful.mjs": moduleOf(CAREFUL),
    ...files,
  });
  const opened = await openSupport(support, join(dir, ".shadowgate/ledger.db"));
  const site = { ledger: opened.ledger, spec: opened.agent.spec, dir };
  const path = (name: string) => join(dir, name);
  const load = (name: string) => loadAgentModule(path(name), site);
  return {
    ...opened,
    dir,
    site,
    path,
    load,
    entered: () => (existsSync(path("entered")) ? readFileSync(path("entered"), "utf8").trim().split("\n") : []),
    run: async (name: string, cases: Iterable<Case> | AsyncIterable<Case> = TICKETS.map(caseOf), pace = {}) =>
      runCases(site, await load(name), cases, { ...PACE, ...pace }),
    recordings: async () =>
      recordingsOf(site.ledger, await recordedRelease(site.ledger, "support"), undefined, () => {}),
  };
}
