import { mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ShadowgateError } from "../../../base/errors.ts";
import { groupBy } from "../../../base/group.ts";
import type { Expectation } from "../../../findings/intent/intent.ts";
import type { Lookup, SnapshotId } from "../../../findings/records.ts";
import { causeOf } from "../../cause.ts";
import { filterFor, identify, keyOf, type SqlDatabase, type SqlTable } from "../sql.ts";
import type { ChangeSet } from "../system.ts";
import { changesIn, type PinnedReader } from "./changes.ts";
import type { RowSelection } from "./mirror.ts";
import { MirrorThread } from "./mirror-thread.ts";
import { SnapshotReader } from "./reader.ts";

const MOST_READERS = 200;
/**
 * The WAL cannot restart while a reader is open. Once it has grown by this much, a few writes get baselines that pin no
 * reader.
 */
const LOG_GROWTH = 64 * 2 ** 20;
/** How many writes in a row get such a baseline. */
const UNPINNED_WRITES = 8;

export interface SqliteOptions {
  readonly file: string;
  readonly ignore: readonly string[];
  readonly warn: (message: string) => void;
}

/**
 * A SQLite file. A baseline is a pinned reader, which costs the same at any size. A cutoff is a diff against the
 * mirror, off the request path. Where no reader can be pinned, the baseline is a cutoff too.
 */
export class SqliteSystem implements SqlDatabase {
  tables: readonly SqlTable[] = [];
  #isWal = false;
  readonly #warn: SqliteOptions["warn"];
  readonly #file: string;
  readonly #scratch: string;
  readonly #mirror: MirrorThread;
  #inode = 0n;
  #idle: SnapshotReader[] = [];
  #pinned: PinnedReader[] = [];
  #readers = 0;
  /** Cutoffs whose changes have not been read, oldest first. */
  readonly #cutoffs: { readonly snapshotId: SnapshotId; readonly changeSet: Promise<ChangeSet> }[] = [];
  #lastCutoff: SnapshotId = 0;
  /** The mirror may be far behind, or wrong, so the next baseline must bring it up to date. */
  #isStale = true;
  #logSize: number;
  #unpinnedWritesLeft = 0;

  constructor({ file, ignore, warn }: SqliteOptions) {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
      throw new ShadowgateError("not_found", `there is no database at ${file}`, {
        help: "`system` is relative to the config",
      });
    }
    this.#warn = warn;
    this.#scratch = mkdtempSync(join(tmpdir(), "shadowgate-watch-"));
    this.#file = realpathSync(file);
    this.#mirror = new MirrorThread({ file: this.#file, scratch: this.#scratch, ignore });
    this.#logSize = this.#logSizeNow();
  }

  /** Makes the mirror. */
  async open(): Promise<void> {
    this.#adopt(await this.#mirror.call("pin"));
    this.tables = (await this.#mirror.call("diff", [])).tables;
    if (!this.#isWal) this.#warn("the database is not in WAL mode, so each write waits while the file is copied");
  }

  async takeBaseline(snapshotId: SnapshotId): Promise<void> {
    const isReaderFree = this.#idle.length > 0 || this.#readers < MOST_READERS;
    if (this.#isWal && !this.#isStale && this.#unpinnedWritesLeft === 0 && isReaderFree && this.#pinReader(snapshotId))
      return;
    await this.takeCutoff(snapshotId, []);
    if (this.#unpinnedWritesLeft === 0) return;
    this.#unpinnedWritesLeft -= 1;
    await this.#cutoffs.at(-1)?.changeSet;
  }

  async takeCutoff(snapshotId: SnapshotId, open: readonly Expectation[]): Promise<void> {
    const range = { from: this.#lastCutoff, to: snapshotId };
    const pinned = this.#pinned.splice(0);
    const state = this.#mirror.call("pin");
    const diff = this.#mirror.call("diff", pinned.length > 0 ? contended(open) : []);
    [this.#lastCutoff, this.#isStale] = [snapshotId, false];
    const changeSet = diff
      .then(async (found): Promise<ChangeSet> => {
        this.tables = found.tables;
        if (found.problem) return { changes: [], gaps: [{ ...range, reason: found.problem }] };
        return { changes: await changesIn(found, range, pinned), gaps: [] };
      })
      .catch((error: unknown): ChangeSet => {
        this.#isStale = true;
        return { changes: [], gaps: [{ ...range, reason: `the database could not be read: ${causeOf(error)}` }] };
      })
      .finally(() => this.#release(pinned));
    this.#cutoffs.push({ snapshotId, changeSet });
    this.#adopt(await state);
  }

  async changesUpTo(snapshotId: SnapshotId): Promise<ChangeSet> {
    const later = this.#cutoffs.findIndex((cutoff) => cutoff.snapshotId > snapshotId);
    const changeSets = await Promise.all(
      this.#cutoffs.splice(0, later < 0 ? this.#cutoffs.length : later).map(({ changeSet }) => changeSet),
    );
    const logSize = this.#logSizeNow();
    if (logSize > this.#logSize + LOG_GROWTH) [this.#logSize, this.#unpinnedWritesLeft] = [logSize, UNPINNED_WRITES];
    return { changes: changeSets.flatMap(({ changes }) => changes), gaps: changeSets.flatMap(({ gaps }) => gaps) };
  }

  async find(expected: Expectation, id?: string): Promise<Lookup | undefined> {
    const filter = filterFor(this.tables, expected, id);
    const table = this.tables.find(({ name }) => name === expected.table);
    if (!filter || !table) return undefined;
    const rows = await this.#mirror.call("find", { table: table.name, filter });
    return {
      records: rows.map(({ at, after = {} }) => ({ ...identify(table, after, at.join()), record: after })),
      complete: true,
    };
  }

  idle(): void {
    this.#isStale = true;
    this.#release(this.#pinned.splice(0));
  }

  async close(): Promise<void> {
    for (const { changeSet } of this.#cutoffs.splice(0)) await changeSet;
    this.idle();
    for (const reader of this.#idle.splice(0)) reader.close();
    await this.#mirror.close();
    rmSync(this.#scratch, { recursive: true, force: true });
  }

  #pinReader(snapshotId: SnapshotId): boolean {
    let reader = this.#idle.pop();
    try {
      if (statSync(this.#file, { bigint: true }).ino !== this.#inode) throw new Error("the file was replaced");
      if (!reader) [reader, this.#readers] = [new SnapshotReader(this.#file, this.#inode), this.#readers + 1];
      reader.pin();
      this.#pinned.push({ snapshotId, reader });
      return true;
    } catch {
      // The cutoff that is taken instead fails for the same cause, and reports it.
      if (reader) this.#discard(reader);
      return false;
    }
  }

  /** Readers of a file that has been replaced would go on showing the old one. */
  #adopt({ isWal, inode }: { isWal: boolean; inode: bigint }): void {
    this.#isWal = isWal;
    if (inode === this.#inode) return;
    this.#inode = inode;
    for (const reader of this.#idle.splice(0)) this.#discard(reader);
  }

  #release(pinned: readonly PinnedReader[]): void {
    for (const { reader } of pinned) {
      if (reader.release(this.#inode)) this.#idle.push(reader);
      else this.#discard(reader);
    }
  }

  #discard(reader: SnapshotReader): void {
    this.#readers -= 1;
    reader.close();
  }

  #logSizeNow(): number {
    return statSync(`${this.#file}-wal`, { throwIfNoEntry: false })?.size ?? 0;
  }
}

/**
 * Rows that several open writes expect to change. One may undo another between two diffs, so they are tracked even if
 * unchanged.
 */
function contended(open: readonly Expectation[]): RowSelection[] {
  const selections = open
    .filter(({ change, secondary }) => change !== "insert" && !secondary)
    .map((expected): RowSelection => ({ table: expected.table, filter: keyOf(expected) }));
  return [...groupBy(selections, (one) => JSON.stringify(one)).values()].flatMap((alike) => alike.slice(1, 2));
}
