import { ShadowgateError } from "../../base/errors.ts";
import type { Ledger } from "../ledger.ts";
import { genesis } from "../log/chain.ts";
import { readStreams } from "../log/stream.ts";
import { packHistory, prunedEvents, type Tombstone } from "../log/tombstone.ts";
import { sql, type Work, write } from "../stores/store.ts";
import { runStream } from "../streams/run.ts";

/** Replaces the rows of erased runs with a tombstone each. Their claims stay, since totals, windows and targets rest on them. */
export function* pruneRuns(ledger: Ledger, ids: readonly string[], who: Pick<Tombstone, "by" | "reason">): Work<void> {
  const runs = ids.map((id) => runStream(ledger, id));
  const stored = yield* readStreams(runs.map(({ name }) => name));
  for (const run of runs) {
    const { rows = [], head } = stored.get(run.name) ?? {};
    const projections = run.rebuild(rows, head);
    const [first] = rows;
    if (!head || first?.seq !== 1) continue;

    const tombstone: Tombstone = { type: "pruned", ...who, history: packHistory(rows) };
    const asStored = { ...first, seq: head.seq + 1, body: JSON.stringify(tombstone) };
    if (!run.isErased || prunedEvents([asStored], genesis(ledger.id, run.name)).at(-1)?.hash !== head.hash)
      throw new ShadowgateError("refused", `${run.name} was not pruned, because a tombstone would not keep its chain`);
    yield* write(sql("DELETE FROM events WHERE stream = ?", run.name));
    yield* run.append([tombstone]);

    const { agent, id, actions } = run.state;
    for (const at of new Set(actions.map((action) => action.at)))
      yield* write(sql("DELETE FROM actions WHERE agent = ? AND at = ? AND run = ?", agent, at, id));
    for (const { table, row } of projections)
      if (table === "notices") yield* write(sql("DELETE FROM notices WHERE id = ?", row.id ?? null));
  }
}
