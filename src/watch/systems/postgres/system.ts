import type { Ignores } from "../../../findings/intent/contracts.ts";
import type { Expectation } from "../../../findings/intent/intent.ts";
import type { Gap, Lookup, SnapshotId } from "../../../findings/records.ts";
import { causeOf } from "../../cause.ts";
import { WATCH_LIMITS } from "../../limits.ts";
import { filterFor, identify, quoted, type SqlDatabase } from "../sql.ts";
import { type ChangeSet, rangeAmong } from "../system.ts";
import { columnsOf, type PostgresTable, recordOf, type TextQuery, tablesOf } from "./catalog.ts";
import { decode } from "./decode.ts";
import { withPrinted } from "./printed.ts";
import { type SnapshotPair, scan } from "./scan.ts";
import { isDataError, type OpenSnapshot, ReadSessions, sees, type Visibility } from "./sessions.ts";
import { type DecodedLine, ReplicationSlot } from "./slot.ts";

/** With this many snapshots open, a boundary baseline waits for the oldest two to be compared. */
const MOST_SNAPSHOTS = 4;
const SKIP_EVERY_MS = 10_000;

export interface PostgresOptions {
  readonly url: string;
  readonly password?: string;
  readonly ignores: Ignores;
  readonly warn: (message: string) => void;
}

/**
 * A PostgreSQL database. A baseline only notes which transactions are visible. Each cutoff keeps a snapshot open, and
 * the changes between two of them come from logical decoding or else from a scan.
 */
export class PostgresSystem implements SqlDatabase {
  tables: readonly PostgresTable[] = [];
  readonly #options: PostgresOptions;
  readonly #sessions: ReadSessions;
  readonly #skipper = setInterval(() => this.#skip(), SKIP_EVERY_MS).unref();
  #slot: ReplicationSlot | undefined;
  #snapshots: OpenSnapshot[] = [];
  /** The visibility at every snapshot since the oldest open one, that one included. */
  #visibilities: Visibility[] = [];
  #isIdle = true;
  /** The changes between snapshots that have been released, kept until they are read. */
  #compared: (ChangeSet & { readonly to: SnapshotId })[] = [];
  #comparing = Promise.resolve();

  constructor(options: PostgresOptions) {
    this.#options = options;
    this.#sessions = new ReadSessions(options.url, options.password);
  }

  async open(): Promise<void> {
    const { warn } = this.#options;
    this.tables = await this.#tablesBy(this.#sessions.query);
    const { position } = await this.#sessions.visibility(0);
    if (position === null)
      warn("`system` is a standby, which shows a write late; name the primary, or allow for it in `settle`");
    const slot = new ReplicationSlot(await this.#sessions.open());
    try {
      await slot.open();
      this.#slot = slot;
    } catch (error) {
      slot.close();
      warn(`every check will scan the tables, since logical decoding is not available: ${causeOf(error)}`);
    }
  }

  get mergesChanges(): boolean {
    return !this.#slot;
  }

  async takeBaseline(snapshotId: SnapshotId, isBoundary = false): Promise<void> {
    const oldest = this.#snapshots[1];
    if (isBoundary && oldest && this.#snapshots.length >= MOST_SNAPSHOTS)
      await this.#compareUpTo(oldest.visibility.snapshotId);
    if (isBoundary || this.#snapshots.length === 0) return this.takeCutoff(snapshotId);
    const visibility = await this.#sessions.visibility(snapshotId);
    this.#visibilities.push(visibility);
  }

  async takeCutoff(snapshotId: SnapshotId): Promise<void> {
    this.#isIdle = false;
    const snapshot = await this.#sessions.snapshot(snapshotId);
    this.#snapshots.push(snapshot);
    this.#visibilities.push(snapshot.visibility);
  }

  async changesUpTo(snapshotId: SnapshotId): Promise<ChangeSet> {
    await this.#compareUpTo(snapshotId);
    const changeSets = this.#compared.filter(({ to }) => to <= snapshotId);
    this.#compared = this.#compared.slice(changeSets.length);
    return { changes: changeSets.flatMap(({ changes }) => changes), gaps: changeSets.flatMap(({ gaps }) => gaps) };
  }

  async find(expected: Expectation, id?: string): Promise<Lookup | undefined> {
    const filter = filterFor(this.tables, expected, id);
    if (!filter) return undefined;
    const given = filter.filter(([, value]) => value !== null);
    const values = given.map(([, value]) => value);
    const tests = filter.map(
      (pair) => `${quoted(pair[0])} ${pair[1] === null ? "IS NULL" : `= $${given.indexOf(pair) + 1}`}`,
    );
    const records = [];
    for (const table of this.tables.filter(({ name }) => name === expected.table)) {
      const query = `SELECT ctid, ${columnsOf(table)} FROM ONLY ${table.sql} WHERE ${tests.join(" AND ")} LIMIT ${WATCH_LIMITS.changes}`;
      const rows = await this.#sessions.query(query, values).catch(withoutValue);
      for (const [position, ...row] of rows) {
        const record = recordOf(table, row);
        records.push({ ...identify(table, record, `${table.oid}${position}`), record });
      }
    }
    return { records, complete: true };
  }

  refine(expected: Expectation): Promise<Expectation> {
    return withPrinted(expected, this.tables, this.#sessions.query);
  }

  /** An open snapshot holds back vacuum, so none is kept while only rechecks wait. */
  idle(): void {
    for (const snapshot of this.#snapshots.splice(0)) void snapshot.release();
    [this.#visibilities, this.#isIdle] = [[], true];
  }

  async close(): Promise<void> {
    clearInterval(this.#skipper);
    this.idle();
    this.#slot?.close();
    this.#slot = undefined;
    await this.#sessions.close();
  }

  async #tablesBy(query: TextQuery): Promise<PostgresTable[]> {
    return (await tablesOf(query)).filter(({ name }) => !this.#options.ignores(name));
  }

  /** Compares the open snapshots pair by pair, and releases each once it has been compared. */
  #compareUpTo(snapshotId: SnapshotId): Promise<void> {
    this.#comparing = this.#comparing.then(async () => {
      for (;;) {
        const [earlier, later] = this.#snapshots;
        if (!earlier || !later || later.visibility.snapshotId > snapshotId) return;
        const range = { from: earlier.visibility.snapshotId, to: later.visibility.snapshotId };
        const failed = (error: unknown): ChangeSet =>
          gapOnly({ ...range, reason: `the database could not be read: ${causeOf(error)}` });
        const changeSet = await this.#between(earlier, later).catch(failed);
        this.#compared.push({ ...changeSet, to: range.to });
        this.#visibilities = this.#visibilities.filter((visibility) => visibility.snapshotId >= range.to);
        await this.#snapshots.shift()?.release();
      }
    });
    return this.#comparing;
  }

  async #between(earlier: OpenSnapshot, later: OpenSnapshot): Promise<ChangeSet> {
    const visibilities = this.#visibilities.filter(({ snapshotId }) => snapshotId <= later.visibility.snapshotId);
    const whole = { from: earlier.visibility.snapshotId, to: later.visibility.snapshotId };
    const rangeOf: SnapshotPair["rangeOf"] = (xid) => {
      const range = xid === undefined ? whole : rangeAmong(visibilities, (visibility) => sees(visibility, xid));
      return range.from < whole.from ? whole : range;
    };
    const snapshots = { earlier, later, rangeOf };
    const { xmax, running } = earlier.visibility;
    const isSameState = xmax === later.visibility.xmax && running.size === later.visibility.running.size;
    if (isSameState) return { changes: [], gaps: [] };

    const lines = await this.#lines(snapshots);
    const before = await this.#tablesBy(earlier.query);
    const tables = await this.#tablesBy(later.query);
    this.tables = tables;
    if (JSON.stringify(before) !== JSON.stringify(tables)) {
      return gapOnly({ ...whole, reason: "a table was created, altered, truncated or dropped" });
    }
    const decoded = tables.filter(({ isDecoded }) => isDecoded);
    let changes = await decode(lines ?? [], decoded, snapshots);
    for (const table of tables) if (!lines || !table.isDecoded) changes = changes.concat(await scan(table, snapshots));
    // A truncation or a rewrite shows even in an older snapshot, where it looks as if nothing had been there.
    const moved =
      "SELECT 1 FROM unnest($1::oid[], $2::oid[]) AS t (id, file) WHERE pg_relation_filenode(id) IS DISTINCT FROM file";
    const isMoved =
      (await this.#sessions.query(moved, [tables.map(({ oid }) => oid), tables.map(({ file }) => file)])).length > 0;
    return isMoved
      ? gapOnly({ ...whole, reason: "a table was truncated, rewritten or dropped" })
      : { changes, gaps: [] };
  }

  async #lines({ earlier, later }: SnapshotPair): Promise<DecodedLine[] | undefined> {
    return this.#slot?.between(earlier.visibility, later.visibility).catch((error: unknown) => this.#loseSlot(error));
  }

  #skip(): void {
    if (this.#isIdle) this.#slot?.skip(() => this.#isIdle).catch((error: unknown) => this.#loseSlot(error));
  }

  #loseSlot(error: unknown): undefined {
    const slot = this.#slot;
    this.#slot = undefined;
    if (slot)
      this.#options.warn(`every check will now scan the tables, since logical decoding failed: ${causeOf(error)}`);
    slot?.close();
    return undefined;
  }
}

function gapOnly(gap: Gap): ChangeSet {
  return { changes: [], gaps: [gap] };
}

/** The server's message for a value of the wrong type quotes it, and it may be one that is to be redacted. */
function withoutValue(error: unknown): never {
  throw isDataError(error) ? new Error("the key that was sent is not of its column's type") : error;
}
