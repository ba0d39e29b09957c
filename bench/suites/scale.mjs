import assert from "node:assert/strict";
import { createWriteStream, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { atLeast, atMost, CLI, formatTime, node } from "../support/measure.mjs";
import { CONFIG } from "../support/refunds.mjs";
import { lastRelease } from "../support/release.mjs";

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

const IMPORTS = ["import runs runs.jsonl", "import decisions decisions.jsonl"];
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Runs commands on a new ledger, with files of so many runs and decisions. One run in ten disagrees. */
async function measure(dir, count, cli, commands) {
  const cwd = join(dir, `scale-${count}`);
  mkdirSync(cwd);
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify(CONFIG));
  await writeCases(join(cwd, "runs.jsonl"), count, (n) => (n % 10 ? 40 : 50));
  await writeCases(join(cwd, "decisions.jsonl"), count, () => 40);
  const results = commands.map((command) => {
    const began = performance.now();
    const { stdout, stderr } = node(["--import", PRINT_USAGE, cli, ...command.split(" ")], { cwd });
    const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.trim().split("\n").at(-1));
    // Runs this long cannot be interleaved, so they are compared by the processor time that they used.
    const time = (userCPUTime + systemCPUTime) / 1000;
    return { stdout, time, elapsed: performance.now() - began, megabytes: Math.round((maxRSS * 1024) / 1e6) };
  });
  const imports = results.slice(0, IMPORTS.length);
  for (const { stdout } of imports) assert.match(stdout.replaceAll(",", ""), new RegExp(`^Imported ${count} `));
  const htmlBytes = statSync(join(cwd, "report.html"), { throwIfNoEntry: false })?.size;
  rmSync(cwd, { recursive: true });
  return {
    time: sum(results.map(({ time }) => time)),
    megabytes: results.map(({ megabytes }) => megabytes),
    timeForEach: sum(imports.map(({ time }) => time)) / count,
    elapsedForEach: sum(imports.map(({ elapsed }) => elapsed)) / count,
    printed: results.at(-1).stdout,
    htmlBytes,
  };
}

async function importAndReport(dir, count) {
  const measured = await measure(dir, count, CLI, [...IMPORTS, "report --out ."]);
  assert.match(measured.printed.replaceAll(",", ""), new RegExp(`\\b${count * 0.9} match`));
  return measured;
}

function describeRate({ timeForEach, elapsedForEach }) {
  return `${formatTime(timeForEach)} (${formatTime(elapsedForEach)} elapsed)`;
}

export default async function scale({ dir, size }) {
  const [small, large] = [await importAndReport(dir, size / 10), await importAndReport(dir, size)];
  // The last release's rate is flat, so past 100,000 runs a tenth of the size shows it. Below, start-up would count.
  const releasedSize = Math.max(size / 10, Math.min(size, 100_000));
  const released = await measure(dir, releasedSize, join(lastRelease(), "dist/cli/main.js"), IMPORTS);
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
    atLeast(
      `rate of importing ${size.toLocaleString("en-US")} runs and their decisions, over the last release's with ${releasedSize.toLocaleString("en-US")}`,
      released.timeForEach / large.timeForEach,
      3,
      `a run and its decision take ${describeRate(large)}, and ${describeRate(released)} in the last release`,
    ),
  ];
}
