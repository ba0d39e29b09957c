// Holds mixed load on each kind of ledger while processes are killed and the disk fills, and counts what was lost or repeated.
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { Soak } from "./soak.mjs";
import { STORES } from "./stores.mjs";

const LONGEST = 3_600;

const { seconds, mount, json } = new Command("npm run soak --")
  .option("--seconds <n>", "how long the load lasts", parseSeconds, 600)
  .option("--no-mount", "fill the disk with a file-size limit, even where a tmpfs can be mounted")
  .option("--json", "print the results as JSON")
  .parse()
  .opts();

function parseSeconds(text) {
  if (Number(text) >= 1 && Number(text) <= LONGEST) return Number(text);
  throw new InvalidArgumentError(`Give a number from 1 to ${LONGEST}.`);
}

function linesOf({ ledger, full_disk, load, faults, errors, broken, memory }) {
  const listed = (counts) => Object.entries(counts).map(([name, count]) => `${name.replaceAll("_", " ")} ${count}`);
  const counted = Object.entries(broken).map(([name, cases]) => [name, summaryOf(cases)]);
  const row = (label, key) => `  ${label.padEnd(8)}${memory.map((sample) => String(sample[key]).padStart(7)).join("")}`;
  return [
    ledger,
    `  load    ${listed(load).join(", ")}`,
    `  faults  ${listed(faults).join(", ")}, a full disk by ${full_disk}`,
    `  errors  ${listed(errors).join(", ")}`,
    `  broken  ${listed(Object.fromEntries(counted)).join(", ")}`,
    "  memory of the worker that is never killed, after a garbage collection:",
    row("second", "second"),
    row("heap MB", "heap_mb"),
    row("RSS MB", "rss_mb"),
  ];
}

function summaryOf(cases) {
  return cases.length === 0 ? "0" : `${cases.length} (${cases.slice(0, 3).join("; ")})`;
}

async function soakAll(defer) {
  const root = mkdtempSync(join(tmpdir(), "shadowgate-soak-"));
  defer(() => rmSync(root, { recursive: true, force: true }));
  // PostgreSQL may run as another user.
  chmodSync(root, 0o755);
  const soaks = Object.keys(STORES).map((kind) => new Soak(kind, defer));
  for (const soak of soaks) await soak.prepare(root, mount);
  console.error(`Soaking ${soaks.length} ledgers for ${seconds} s.`);
  await Promise.all(soaks.map((soak) => soak.run(seconds * 1_000)));

  // One at a time: SQLite's audit holds the event loop for longer than a connection to PostgreSQL may take.
  const results = [];
  for (const soak of soaks) results.push(await soak.result());
  const broken = results.flatMap((result) => Object.values(result.broken).flat()).length;
  const verdict = broken === 0 ? "OK  Nothing was lost or repeated." : `FAIL  ${broken} lost or repeated.`;
  console.log(json ? JSON.stringify(results, null, 2) : [...results.flatMap(linesOf), verdict].join("\n"));
  return broken === 0 ? 0 : 1;
}

// The soak makes ledgers of its own, and must never be pointed at a real one.
for (const name of Object.keys(process.env)) if (name.startsWith("SHADOWGATE_")) delete process.env[name];

const cleanUps = [];
const interrupted = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve)).then(() => 2);
const report = (error) => {
  console.error(error);
  return 2;
};
const code = await Promise.race([soakAll((cleanUp) => cleanUps.push(cleanUp)).catch(report), interrupted]);
while (cleanUps.length > 0) await Promise.resolve().then(cleanUps.pop()).catch(report);
process.exit(code);
