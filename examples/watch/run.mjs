// Starts the shop, puts `shadowgate watch` before it, and sends one refund for each fault.
// Usage: node run.mjs [FOLDER]. The database, the ledger and the reports go in that folder, or in a temporary one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startShop } from "./shop.mjs";

const REFUNDS = [
  { fault: "none", amount: 40 },
  { fault: "wrong_value", amount: 12.5 },
  { fault: "wrong_record", amount: 18 },
  { fault: "duplicate", amount: 25 },
  { fault: "side_write", amount: 9 },
  { fault: "fake_success", amount: 60 },
  { fault: "lost_reply", amount: 33 },
  { fault: "none", amount: -5 },
];

const dir = process.argv[2] ?? mkdtempSync(join(tmpdir(), "shadowgate-example-"));
mkdirSync(dir, { recursive: true });
const shop = await startShop(join(dir, "shop.db"), 0);
const config = readFileSync(join(import.meta.dirname, "shadowgate.yaml"), "utf8");
writeFileSync(join(dir, "shadowgate.yaml"), config.replace(":8080", `:${shop.address().port}`));

const cli = join(import.meta.dirname, "../../dist/cli/main.js");
const flags = ["--config", join(dir, "shadowgate.yaml"), "--ledger", join(dir, "ledger.db"), "--out", dir];
const watch = spawn(process.execPath, [cli, "watch", "--listen", "127.0.0.1:0", ...flags], {
  stdio: ["ignore", "pipe", "inherit"],
});
const closed = once(watch, "close");
const lines = createInterface(watch.stdout)[Symbol.asyncIterator]();

/** Passes on what the proxy prints, up to a line that matches. */
async function printUntil(pattern) {
  for (let next = await lines.next(); !next.done; next = await lines.next()) {
    console.log(next.value);
    if (pattern.test(next.value)) return next.value;
  }
  throw new Error("the proxy stopped early");
}

const url = (await printUntil(/^listening on /)).split(" ").at(-1);
for (const [at, { fault, amount }] of REFUNDS.entries()) {
  const request = {
    method: "POST",
    headers: { "content-type": "application/json", "x-fault": fault },
    body: JSON.stringify({ amount }),
  };
  const heard = await fetch(`${url}/orders/${at + 1}/refunds`, request).then(
    ({ status }) => status,
    () => "nothing",
  );
  console.log(`\nrefund of ${amount}, fault: ${fault}; the agent hears ${heard}`);
  await printUntil(new RegExp(`/orders/${at + 1}/`));
}
console.log();
watch.kill("SIGTERM");
await printUntil(/^wrote /);
await closed;
shop.close();
