import assert from "node:assert/strict";
import { createWriteStream, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { atMost, CLI, formatTime, node } from "../support/measure.mjs";
import { CONFIG } from "../support/refunds.mjs";

const PRINT_USAGE =
  "data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))";

function writeCases(file, count, amountOf) {
  return pipeline(function* () {
    for (let n = 0; n < count; n++) {
      const actions = [{ tool: "issue_refund", args: { order_id: `A${n}`, amount: amountOf(n) } }];
      yield `${JSON.stringify({ case: `T-${n}`, actions })}\n`;
    }
  }, createWriteStream(file));
}

/** Imports runs and decisions and writes the report, through the command line. One run in ten disagrees. */
async function measure(dir, count) {
  const cwd = join(dir, `scale-${count}`);
  mkdirSync(cwd);
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify(CONFIG));
  await writeCases(join(cwd, "runs.jsonl"), count, (n) => (n % 10 ? 40 : 50));
  await writeCases(join(cwd, "decisions.jsonl"), count, () => 40);
  const commands = ["import runs runs.jsonl", "import decisions decisions.jsonl", "report --out ."];
  const results = commands.map((command) => node(["--import", PRINT_USAGE, CLI, ...command.split(" ")], { cwd }));
  assert.match(results[2].stdout.replaceAll(",", ""), new RegExp(`\\b${count * 0.9} match`));
  const usages = results.map(({ stderr }) => JSON.parse(stderr.trim().split("\n").at(-1)));
  // Runs this long cannot be interleaved, so they are timed by the processor time that they used.
  const time = usages.reduce((sum, usage) => sum + usage.userCPUTime + usage.systemCPUTime, 0) / 1000;
  const megabytes = usages.map(({ maxRSS }) => Math.round((maxRSS * 1024) / 1e6));
  const htmlBytes = statSync(join(cwd, "report.html")).size;
  rmSync(cwd, { recursive: true });
  return { time, megabytes, htmlBytes };
}

export default async function scale({ dir, size }) {
  const [small, large] = [await measure(dir, size / 10), await measure(dir, size)];
  const name = `import and report of ${size.toLocaleString("en-US")} runs`;
  return [
    atMost(
      `${name}, over a tenth as many`,
      large.time / small.time,
      12,
      `${formatTime(large.time)}, ${formatTime(small.time)}`,
    ),
    atMost(
      `${name}: peak memory, over 300 MB`,
      Math.max(...large.megabytes) / 300,
      1,
      `${large.megabytes.join(", ")} MB; report.html is ${Math.round(large.htmlBytes / 1000)} kB`,
    ),
  ];
}
