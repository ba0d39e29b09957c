import { groupBy } from "../../../base/group.ts";
import type { JsonObject } from "../../../base/json.ts";
import { isPosition, type RecordChange, type RecordRef, type SnapshotRange } from "../../../findings/records.ts";
import { WATCH_LIMITS } from "../../limits.ts";
import { identify } from "../sql.ts";
import { columnsOf, type PostgresTable, recordOf } from "./catalog.ts";
import { fullXid, type OpenSnapshot } from "./sessions.ts";

/**
 * Two snapshots. `rangeOf` says when between them a transaction committed, or gives the whole range if it is unknown.
 */
export interface SnapshotPair {
  readonly earlier: OpenSnapshot;
  readonly later: OpenSnapshot;
  rangeOf(xid: number | undefined): SnapshotRange;
}

/** A row version that only one of two snapshots sees, and the transaction that created or ended it. */
interface Version extends RecordRef {
  readonly record: JsonObject;
  readonly xid: number | undefined;
}

/**
 * When several transactions have locked a row, its `xmax` is a multixact id. No query can tell that from a transaction
 * id.
 */
const MAY_BE_GROUP = "mxid_age(xmax) BETWEEN 1 AND (SELECT mxid_age(relminmxid) FROM pg_class WHERE oid = $2)";

/**
 * What changed in a table, for where logical decoding cannot say. The server reads the table twice and sends only the
 * rows that a recent transaction touched.
 */
export async function scan(table: PostgresTable, snapshots: SnapshotPair): Promise<RecordChange[]> {
  const { earlier, later } = snapshots;
  const gone = await versions(table, earlier, later, "xmax", snapshots);
  const created = await versions(table, later, earlier, "xmin", snapshots);
  // With no key, one version ended and one made by the same transaction are an update.
  const pairs = groupBy([...gone, ...created], ({ id, xid }) => (isPosition(id) ? `#${xid ?? id}` : id));
  const isGone = new Set(gone);
  const changeOf = (old: Version | undefined, fresh: Version | undefined): RecordChange[] => {
    const [first, last] = [old ?? fresh, fresh ?? old];
    if (!first || !last) return [];
    const { table: name, id, identity } = last;
    const range = { from: snapshots.rangeOf(first.xid).from, to: snapshots.rangeOf(last.xid).to };
    return [{ table: name, id, identity, ...range, before: old?.record, after: fresh?.record }];
  };
  return [...pairs.values()].flatMap((alike) => {
    const [old, fresh] = [alike.filter((one) => isGone.has(one)), alike.filter((one) => !isGone.has(one))];
    if (old.length === 1 && fresh.length === 1) return changeOf(old[0], fresh[0]);
    return [...old.flatMap((one) => changeOf(one, undefined)), ...fresh.flatMap((one) => changeOf(undefined, one))];
  });
}

/**
 * The row versions that `seeing` sees and `other` does not. A `ctid` is stable for as long as either snapshot is open.
 */
async function versions(
  table: PostgresTable,
  seeing: OpenSnapshot,
  other: OpenSnapshot,
  side: "xmin" | "xmax",
  { earlier }: SnapshotPair,
): Promise<Version[]> {
  const from = `FROM ONLY ${table.sql}`;
  const isRecent = `age(${side}) <= age($1::xid)`;
  const since = String(earlier.visibility.xmin % 2 ** 32);
  const candidates =
    side === "xmin"
      ? await seeing.query(`SELECT ctid, xmin ${from} WHERE ${isRecent} LIMIT ${WATCH_LIMITS.changes * 10}`, [since])
      : await seeing.query(
          `SELECT ctid, CASE WHEN NOT ${MAY_BE_GROUP} THEN xmax END ${from}
           WHERE NOT xmax = '0' AND (${isRecent} OR ${MAY_BE_GROUP}) LIMIT ${WATCH_LIMITS.changes * 10}`,
          [since, table.oid],
        );
  if (candidates.length === 0) return [];
  const xids = new Map(candidates.map(([position, xid]) => [position, xid]));
  const atPositions = `${from} WHERE ctid = ANY ($1::tid[])`;
  for (const [position] of await other.query(`SELECT ctid ${atPositions}`, [[...xids.keys()]])) xids.delete(position);
  if (xids.size > WATCH_LIMITS.changes || candidates.length === WATCH_LIMITS.changes * 10) {
    throw new Error(`more than ${WATCH_LIMITS.changes} rows changed at once`);
  }
  const rows = await seeing.query(`SELECT ctid, ${columnsOf(table)} ${atPositions}`, [[...xids.keys()]]);
  return rows.map(([position, ...row]) => {
    const [record, xid] = [recordOf(table, row), xids.get(position)];
    return {
      ...identify(table, record, `${table.oid}${position}`),
      record,
      xid: xid ? fullXid(xid, earlier.visibility) : undefined,
    };
  });
}
