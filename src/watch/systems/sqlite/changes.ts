import { setImmediate } from "node:timers/promises";
import { groupBy } from "../../../base/group.ts";
import type { JsonObject } from "../../../base/json.ts";
import { type RecordChange, recordKey, type SnapshotId, type SnapshotRange } from "../../../findings/records.ts";
import { identify } from "../sql.ts";
import { netChanges } from "../system.ts";
import type { MirrorDiff } from "./mirror.ts";
import type { SnapshotReader } from "./reader.ts";

/** Past this many reads of single rows, changes keep the whole range of their diff, which can only add doubt. */
const MOST_READS = 500_000;

export interface PinnedReader {
  readonly snapshotId: SnapshotId;
  readonly reader: SnapshotReader;
}

function isSame(one: JsonObject | undefined, other: JsonObject | undefined): boolean {
  return one && other ? Object.keys(one).every((column) => one[column] === other[column]) : one === other;
}

/**
 * Turns one diff into changes, and finds when each happened by reading its row at every baseline within the diff. So
 * one scan serves all writes.
 */
export async function changesIn(
  { tables, rows }: MirrorDiff,
  range: SnapshotRange,
  pinned: readonly PinnedReader[],
): Promise<RecordChange[]> {
  const baselines = rows.length * pinned.length > MOST_READS ? [] : pinned;
  const tracks = rows.map((row) => ({ row, record: row.before, since: range.from }));
  const byTable = groupBy(tracks, ({ row }) => row.table);
  const changes: RecordChange[] = [];
  for (const { snapshotId, reader } of [...baselines, { snapshotId: range.to, reader: undefined }]) {
    const [old, fresh]: [RecordChange[], RecordChange[]] = [[], []];
    for (const table of tables.filter(({ name }) => byTable.has(name))) {
      const read = reader?.rowsOf(table);
      for (const track of byTable.get(table.name) ?? []) {
        const [before, after] = [track.record, read ? read(track.row.at) : track.row.after];
        const change = { from: track.since, to: snapshotId };
        Object.assign(track, { record: after, since: snapshotId });
        if (isSame(before, after)) continue;
        // An update is split into a delete and an insert, and rejoined by primary key, because a rowid can be reused
        // and a replaced row gets a new one.
        if (before) old.push({ ...identify(table, before, track.row.at.join()), ...change, before });
        if (after) fresh.push({ ...identify(table, after, track.row.at.join()), ...change, after });
      }
    }
    for (const change of netChanges(old.concat(fresh), recordKey)) changes.push(change);
    await setImmediate();
  }
  return changes;
}
