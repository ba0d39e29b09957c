import { mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { groupBy } from "../../base/group.ts";
import type { Expected, Lookup, Mark } from "../../findings/facts.ts";
import { causeOf } from "../cause.ts";
import { filterFor, identify, keyOf, type Table } from "../sql.ts";
import type { Reading, System } from "../system.ts";
import type { Selection } from "./mirror.ts";
import { MirrorThread } from "./mirror-thread.ts";
import { type Pinned, placed } from "./placement.ts";
import { Reader } from "./reader.ts";

const MOST_READERS = 200;
/** A log cannot restart under a reader. Once it has grown by this much, some writes get baselines that hold none. */
const LOG_GROWTH = 64 * 2 ** 20;
/** How many writes in a row get such a baseline. */
const BREATHS = 8;

/**
 * A SQLite file. A baseline is a pinned reader, which costs the same at any size. A cut is a diff against the mirror,
 * off the request path. Where a reader cannot be held, the baseline is a cut too.
 */
export class SqliteSystem implements System {
  tables: readonly Table[] = [];
  isWal = false;
  readonly #file: string;
  readonly #scratch = mkdtempSync(join(tmpdir(), "shadowgate-watch-"));
  readonly #mirror: MirrorThread;
  #inode = 0n;
  #idle: Reader[] = [];
  #pinned: Pinned[] = [];
  #readers = 0;
  /** Cuts that have not been read, oldest first. */
  readonly #cuts: { readonly mark: Mark; readonly reading: Promise<Reading> }[] = [];
  #lastCut: Mark = 0;
  /** The mirror may be far behind, or wrong, so the next baseline must bring it up to date. */
  #isStale = true;
  #logSize: number;
  #breaths = 0;

  constructor(file: string, ignore: readonly string[]) {
    this.#file = realpathSync(file);
    this.#mirror = new MirrorThread({ file: this.#file, scratch: this.#scratch, ignore });
    this.#logSize = this.#logSizeNow();
  }

  /** Makes the mirror. */
  async open(): Promise<void> {
    this.#adopt(await this.#mirror.call("pin"));
    this.tables = (await this.#mirror.call("diff", [])).tables;
  }

  async pin(mark: Mark): Promise<void> {
    const isReaderFree = this.#idle.length > 0 || this.#readers < MOST_READERS;
    if (this.isWal && !this.#isStale && this.#breaths === 0 && isReaderFree && this.#pinReader(mark)) return;
    await this.cut(mark, []);
    if (this.#breaths === 0) return;
    this.#breaths -= 1;
    await this.#cuts.at(-1)?.reading;
  }

  async cut(mark: Mark, open: readonly Expected[]): Promise<void> {
    const span = { from: this.#lastCut, to: mark };
    const pinned = this.#pinned.splice(0);
    const state = this.#mirror.call("pin");
    const diff = this.#mirror.call("diff", pinned.length > 0 ? contended(open) : []);
    [this.#lastCut, this.#isStale] = [mark, false];
    const reading = diff
      .then(async (found): Promise<Reading> => {
        this.tables = found.tables;
        if (found.problem) return { changes: [], gaps: [{ ...span, reason: found.problem }] };
        return { changes: await placed(found, span, pinned), gaps: [] };
      })
      .catch((error: unknown): Reading => {
        this.#isStale = true;
        return { changes: [], gaps: [{ ...span, reason: `the database could not be read: ${causeOf(error)}` }] };
      })
      .finally(() => this.#release(pinned));
    this.#cuts.push({ mark, reading });
    this.#adopt(await state);
  }

  async read(mark: Mark): Promise<Reading> {
    const later = this.#cuts.findIndex((cut) => cut.mark > mark);
    const readings = await Promise.all(
      this.#cuts.splice(0, later < 0 ? this.#cuts.length : later).map(({ reading }) => reading),
    );
    const logSize = this.#logSizeNow();
    if (logSize > this.#logSize + LOG_GROWTH) [this.#logSize, this.#breaths] = [logSize, BREATHS];
    return { changes: readings.flatMap(({ changes }) => changes), gaps: readings.flatMap(({ gaps }) => gaps) };
  }

  async find(expected: Expected, id?: string): Promise<Lookup | undefined> {
    const filter = filterFor(this.tables, expected, id);
    const table = this.tables.find(({ name }) => name === expected.table);
    if (!filter || !table) return undefined;
    const rows = await this.#mirror.call("find", { table: table.name, filter });
    return {
      held: rows.map(({ at, after = {} }) => ({ ...identify(table, after, at.join()), record: after })),
      complete: true,
    };
  }

  rest(): void {
    this.#isStale = true;
    this.#release(this.#pinned.splice(0));
  }

  async close(): Promise<void> {
    for (const { reading } of this.#cuts.splice(0)) await reading;
    this.rest();
    for (const reader of this.#idle.splice(0)) reader.close();
    await this.#mirror.close();
    rmSync(this.#scratch, { recursive: true, force: true });
  }

  #pinReader(mark: Mark): boolean {
    let reader = this.#idle.pop();
    try {
      if (statSync(this.#file, { bigint: true }).ino !== this.#inode) throw new Error("the file was replaced");
      if (!reader) [reader, this.#readers] = [new Reader(this.#file, this.#inode), this.#readers + 1];
      reader.pin();
      this.#pinned.push({ mark, reader });
      return true;
    } catch {
      // The cut that is taken instead meets the same cause, and reports it.
      if (reader) this.#discard(reader);
      return false;
    }
  }

  /** Readers of a file that has been replaced would go on showing the old one. */
  #adopt({ isWal, inode }: { isWal: boolean; inode: bigint }): void {
    this.isWal = isWal;
    if (inode === this.#inode) return;
    this.#inode = inode;
    for (const reader of this.#idle.splice(0)) this.#discard(reader);
  }

  #release(pinned: readonly Pinned[]): void {
    for (const { reader } of pinned) {
      if (reader.release(this.#inode)) this.#idle.push(reader);
      else this.#discard(reader);
    }
  }

  #discard(reader: Reader): void {
    this.#readers -= 1;
    reader.close();
  }

  #logSizeNow(): number {
    return statSync(`${this.#file}-wal`, { throwIfNoEntry: false })?.size ?? 0;
  }
}

/** Rows that several writes want. One may undo another between two diffs, so they are followed even if unchanged. */
function contended(open: readonly Expected[]): Selection[] {
  const selections = open
    .filter(({ change, secondary }) => change !== "insert" && !secondary)
    .map((expected): Selection => ({ table: expected.table, filter: keyOf(expected) }));
  return [...groupBy(selections, (one) => JSON.stringify(one)).values()].flatMap((alike) => alike.slice(1, 2));
}
