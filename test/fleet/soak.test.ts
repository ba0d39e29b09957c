import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { hasPooler } from "../support/postgres.ts";
import { ROOT } from "../support/scratch.ts";

test.skipIf(!hasPooler)("a short soak loses and repeats nothing", { timeout: 600_000 }, async ({ signal }) => {
  // An abort sends SIGTERM, on which the soak unmounts its disks and stops its servers.
  const args = [join(ROOT, "bench/soak/main.mjs"), "--seconds", "4", "--json"];
  const results = JSON.parse((await promisify(execFile)(process.execPath, args, { signal })).stdout);

  expect(results.map(({ ledger }) => ledger)).toEqual(["sqlite", "postgres", "pgbouncer"]);
  for (const { broken, load, faults, errors, memory } of results) {
    expect(Object.values(broken).flat()).toEqual([]);
    const happened = [load.shadow, load.payments, load.approved, load.watched_writes, errors.ledger_unavailable];
    expect(Math.min(...happened, faults.workers_killed, faults.proxies_killed, memory.length)).toBeGreaterThan(0);
  }
});
