import { join } from "node:path";
import { namedAccess } from "../../dist/ledger/access.js";
import { Ledger, READ_ONLY } from "../../dist/ledger/ledger.js";
import { copyRows } from "../../dist/ledger/maintenance/copy.js";
import { query } from "../support/cluster.mjs";
import { atMost, interleave } from "../support/measure.mjs";
import { ACTIONS_PER_RUN, openRefunds } from "../support/refunds.mjs";

/** Makes real live actions, all inside the tripwires' period. */
async function fill(url, actions) {
  const { runs, close } = await openRefunds(url, true);
  await runs(actions / ACTIONS_PER_RUN, 100);
  await close();
}

async function copy(from, to) {
  await Ledger.use(from, {}, (source) =>
    Ledger.use(to, { create: true, id: source.id }, (target) =>
      source.session(READ_ONLY, (read) => target.session(namedAccess("copy", true), (write) => copyRows(read, write))),
    ),
  );
  // Otherwise the server would do these chores during the timing.
  for (const chore of ["VACUUM ANALYZE", "CHECKPOINT"]) await query(to, chore);
}

async function measure(name, fullUrl, emptyUrl) {
  const [full, empty] = [await openRefunds(fullUrl, true), await openRefunds(emptyUrl, true)];
  const result = await interleave({ full: () => full.runs(20), empty: () => empty.runs(20) }, 11);
  await Promise.all([full.close(), empty.close()]);
  return atMost(`${name}, over an empty ledger`, result.ratio("full", "empty"), 1.3, result.summary);
}

export default async function history({ dir, database, size }) {
  const [file, url] = [join(dir, "full.db"), await database()];
  await fill(file, size);
  await copy(file, url);
  const after = `a live action after ${size.toLocaleString("en-US")}`;
  return [
    await measure(`${after} on SQLite`, file, join(dir, "empty.db")),
    await measure(`${after} on PostgreSQL`, url, await database()),
  ];
}
