import { setImmediate } from "node:timers/promises";
import { groupBy } from "../../base/group.ts";
import type { JsonObject } from "../../base/json.ts";
import { type Change, type Mark, recordKey, type Span } from "../../findings/facts.ts";
import { identify } from "../sql.ts";
import { joined } from "../system.ts";
import type { Diff } from "./mirror.ts";
import type { Reader } from "./reader.ts";

/** Past this many reads of single rows, changes keep the whole span of their diff, which can only add doubt. */
const MOST_READS = 500_000;

export interface Pinned {
  readonly mark: Mark;
  readonly reader: Reader;
}

function isSame(one: JsonObject | undefined, other: JsonObject | undefined): boolean {
  return one && other ? Object.keys(one).every((column) => one[column] === other[column]) : one === other;
}

/** Dates the rows of one diff, by reading each as every baseline within the diff saw it. One scan serves all writes. */
export async function placed({ tables, rows }: Diff, span: Span, pinned: readonly Pinned[]): Promise<Change[]> {
  const looks = rows.length * pinned.length > MOST_READS ? [] : pinned;
  const tracks = rows.map((row) => ({ row, record: row.before, since: span.from }));
  const byTable = groupBy(tracks, ({ row }) => row.table);
  const changes: Change[] = [];
  for (const { mark, reader } of [...looks, { mark: span.to, reader: undefined }]) {
    const [old, fresh]: [Change[], Change[]] = [[], []];
    for (const table of tables.filter(({ name }) => byTable.has(name))) {
      const read = reader?.rowsOf(table);
      for (const track of byTable.get(table.name) ?? []) {
        const [before, after] = [track.record, read ? read(track.row.at) : track.row.after];
        const change = { from: track.since, to: mark };
        Object.assign(track, { record: after, since: mark });
        if (isSame(before, after)) continue;
        // A row is taken apart and joined again by its key, since a rowid can be reused and a replaced row gets a new one.
        if (before) old.push({ ...identify(table, before, track.row.at.join()), ...change, before });
        if (after) fresh.push({ ...identify(table, after, track.row.at.join()), ...change, after });
      }
    }
    for (const change of joined(old.concat(fresh), recordKey)) changes.push(change);
    await setImmediate();
  }
  return changes;
}
