import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import type { JournalEntry } from "../../watch/results/journal.ts";
import { reportedWrite, reportOf, type WatchReport } from "../../watch/results/report.ts";
import { reportPage } from "../../watch/results/report-page.ts";
import { type OpenAgent, withAgent } from "../open.ts";
import { type CommonOptions, optionsOf } from "../options/common.ts";
import { firstSignal } from "../process/signals.ts";
import { exitWithNo, print, show, warn } from "../terminal/output.ts";

interface Options extends CommonOptions {
  readonly listen: string;
  readonly out?: string;
  readonly draft?: boolean;
}

export function register(program: Command): void {
  program
    .command("watch")
    .description("relay an agent's HTTP traffic, and check each write against the system of record")
    .option("--listen <address>", "where to listen, on loopback; port 0 picks a free one", "127.0.0.1:8787")
    .option("--out <dir>", "where the reports go (default: .shadowgate/watch beside the config)")
    .option("--draft", "also propose contracts and `ignore` lines, in draft.yaml")
    .action((_, command: Command) => {
      const options = optionsOf<Options>(command);
      return withAgent(options, (agent) => watch(agent, options), { create: true });
    });
}

async function watch({ config, spec, ledger }: OpenAgent, options: Options): Promise<void> {
  if (!spec.watch) {
    throw new ShadowgateError("invalid_config", `the agent \`${spec.name}\` has no \`watch\` section`, {
      help: "add one with `upstream`, `mode` and `system`; `watch --draft` then proposes its contracts",
    });
  }
  const out = options.out ?? join(config.dir, ".shadowgate/watch");
  await mkdir(out, { recursive: true }).catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === "EEXIST" ? "it is a file" : error.message;
    throw new ShadowgateError("invalid_input", `the reports cannot be written in \`${out}\`: ${cause}`, {
      help: "give --out a folder that you can write to",
      cause: error,
    });
  });
  const onFinding = (entry: JournalEntry): void => show(options, [lineOf(entry)]);
  const { startWatch } = await import("../../watch/watch.ts");
  const running = await startWatch({ ...options, spec: spec.watch, agent: spec.name, ledger, onFinding, warn });
  const signalled = firstSignal();
  show(options, [`listening on ${running.url}`]);
  await signalled;

  const { unsaved, draft } = await running.stop();
  const report = reportOf(spec.name, running.journal);
  const files = {
    "report.json": `${JSON.stringify(report, null, 2)}\n`,
    "report.html": reportPage(report),
    ...(draft && { "draft.yaml": draft }),
  };
  for (const [name, content] of Object.entries(files)) await writeFile(join(out, name), content);
  print(options, report, [
    summaryOf(report),
    `wrote ${Object.keys(files)
      .map((name) => join(out, name))
      .join(", ")}`,
  ]);
  if (unsaved > 0)
    throw new ShadowgateError("ledger_unavailable", `the ledger lacks ${unsaved} of the findings in the report`);
  if (report.counts.REFUTED > 0) exitWithNo();
}

function lineOf(entry: JournalEntry): string {
  const { finding, method, path, provisional, recheck, held_ms, reasons } = reportedWrite(entry);
  const state = provisional ? ", provisional" : recheck === "done" ? ", rechecked" : "";
  const why = finding === "CONFIRMED" ? "" : `  ${reasons.join("; ")}`;
  return `${finding.padEnd(9)}  ${method} ${path}  (held ${held_ms.toFixed(1)} ms${state})${why}`;
}

function summaryOf({ counts: { writes, CONFIRMED, provisional, REFUTED, UNCERTAIN } }: WatchReport): string {
  const caveat = provisional > 0 ? ` (${provisional} provisional)` : "";
  return `${counted(writes, "write")}: ${CONFIRMED} CONFIRMED${caveat}, ${REFUTED} REFUTED, ${UNCERTAIN} UNCERTAIN`;
}
