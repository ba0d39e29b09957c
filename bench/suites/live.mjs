import { join } from "node:path";
import { openBare } from "../support/bare.mjs";
import { atMost, interleave, timed } from "../support/measure.mjs";
import { openRefunds } from "../support/refunds.mjs";

const PAIRS = 400;

/** A claim is synced to disk and its settling is not, so the bare pair is one commit of each kind. */
async function measure(store, target, ledgerUrl, bareUrl) {
  const refunds = await openRefunds(ledgerUrl, true);
  const [synced, unsynced] = [await openBare(bareUrl, true), await openBare(bareUrl, false)];
  const pairs = async () => {
    for (let n = 0; n < PAIRS; n++) for (const bare of [synced, unsynced]) await bare.insert();
  };
  const result = await interleave({ action: () => refunds.runs(20), "two commits": () => timed(PAIRS, pairs) }, 11);
  await Promise.all([refunds.close(), synced.close(), unsynced.close()]);
  return atMost(
    `a live action on ${store}, over two commits`,
    result.ratio("action", "two commits"),
    target,
    result.summary,
  );
}

export default async function live({ dir, database }) {
  return [
    await measure("SQLite", 2.5, join(dir, "live.db"), join(dir, "live-bare.db")),
    await measure("PostgreSQL", 3, await database(), await database()),
  ];
}
