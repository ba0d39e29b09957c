import type { Ignores } from "../../findings/contracts.ts";
import type { Expected, Gap, Lookup, Mark } from "../../findings/facts.ts";
import { causeOf } from "../cause.ts";
import { WATCH_LIMITS } from "../limits.ts";
import { filterFor, identify, quoted } from "../sql.ts";
import { type Reading, type System, spanAmong } from "../system.ts";
import { columnsOf, type PostgresTable, type Query, recordOf, tablesOf } from "./catalog.ts";
import { decode } from "./decode.ts";
import { Feed, type Line } from "./feed.ts";
import { withPrinted } from "./printed.ts";
import { type Link, scan } from "./scan.ts";
import { isAboutData, Sessions, type Snapshot, sees, type View } from "./sessions.ts";

/** With this many held, a sharp pin waits for the oldest two to be compared. */
const MOST_SNAPSHOTS = 4;
const SKIP_EVERY_MS = 10_000;

export interface PostgresOptions {
  readonly url: string;
  readonly password?: string;
  readonly ignores: Ignores;
  readonly warn: (message: string) => void;
}

/**
 * A PostgreSQL database. A baseline only notes which transactions are visible. While writes are open, a chain of held
 * snapshots gives the state at each cut, and what lies between two comes from logical decoding or else from a scan.
 */
export class PostgresSystem implements System {
  tables: readonly PostgresTable[] = [];
  readonly #options: PostgresOptions;
  readonly #sessions: Sessions;
  readonly #skipper = setInterval(() => this.#skip(), SKIP_EVERY_MS).unref();
  #feed: Feed | undefined;
  #chain: Snapshot[] = [];
  /** Every look since the chain's first, that one included. */
  #views: View[] = [];
  #isResting = true;
  /** What lay between snapshots that have been let go, until it is read. */
  #compared: (Reading & { readonly to: Mark })[] = [];
  #comparing = Promise.resolve();

  constructor(options: PostgresOptions) {
    this.#options = options;
    this.#sessions = new Sessions(options.url, options.password);
  }

  async open(): Promise<void> {
    const { warn } = this.#options;
    this.tables = await this.#tablesBy(this.#sessions.query);
    const { position } = await this.#sessions.view(0);
    if (position === null)
      warn("`system` is a standby, which shows a write late; name the primary, or allow for it in `settle`");
    const feed = new Feed(await this.#sessions.open());
    try {
      await feed.open();
      this.#feed = feed;
    } catch (error) {
      feed.close();
      warn(`every check will scan the tables, since logical decoding is not available: ${causeOf(error)}`);
    }
  }

  get isCoarse(): boolean {
    return !this.#feed;
  }

  async pin(mark: Mark, isSharp = false): Promise<void> {
    const oldest = this.#chain[1];
    if (isSharp && oldest && this.#chain.length >= MOST_SNAPSHOTS) await this.#compareUpTo(oldest.view.mark);
    if (isSharp || this.#chain.length === 0) return this.cut(mark);
    const view = await this.#sessions.view(mark);
    this.#views.push(view);
  }

  async cut(mark: Mark): Promise<void> {
    this.#isResting = false;
    const snapshot = await this.#sessions.snapshot(mark);
    this.#chain.push(snapshot);
    this.#views.push(snapshot.view);
  }

  async read(mark: Mark): Promise<Reading> {
    await this.#compareUpTo(mark);
    const readings = this.#compared.filter(({ to }) => to <= mark);
    this.#compared = this.#compared.slice(readings.length);
    return { changes: readings.flatMap(({ changes }) => changes), gaps: readings.flatMap(({ gaps }) => gaps) };
  }

  async find(expected: Expected, id?: string): Promise<Lookup | undefined> {
    const filter = filterFor(this.tables, expected, id);
    if (!filter) return undefined;
    const given = filter.filter(([, value]) => value !== null);
    const values = given.map(([, value]) => value);
    const tests = filter.map(
      (pair) => `${quoted(pair[0])} ${pair[1] === null ? "IS NULL" : `= $${given.indexOf(pair) + 1}`}`,
    );
    const held = [];
    for (const table of this.tables.filter(({ name }) => name === expected.table)) {
      const query = `SELECT ctid, ${columnsOf(table)} FROM ONLY ${table.sql} WHERE ${tests.join(" AND ")} LIMIT ${WATCH_LIMITS.changes}`;
      const rows = await this.#sessions.query(query, values).catch(withoutValue);
      for (const [position, ...row] of rows) {
        const record = recordOf(table, row);
        held.push({ ...identify(table, record, `${table.oid}${position}`), record });
      }
    }
    return { held, complete: true };
  }

  withPrinted(expected: Expected): Promise<Expected> {
    return withPrinted(expected, this.tables, this.#sessions.query);
  }

  /** A held snapshot keeps the server from cleaning up, so none is held while only rechecks wait. */
  rest(): void {
    for (const snapshot of this.#chain.splice(0)) void snapshot.release();
    [this.#views, this.#isResting] = [[], true];
  }

  async close(): Promise<void> {
    clearInterval(this.#skipper);
    this.rest();
    this.#feed?.close();
    this.#feed = undefined;
    await this.#sessions.close();
  }

  async #tablesBy(query: Query): Promise<PostgresTable[]> {
    return (await tablesOf(query)).filter(({ name }) => !this.#options.ignores(name));
  }

  /** Compares the snapshots of the chain pair by pair, and lets each go when it is no longer needed. */
  #compareUpTo(mark: Mark): Promise<void> {
    this.#comparing = this.#comparing.then(async () => {
      for (;;) {
        const [earlier, later] = this.#chain;
        if (!earlier || !later || later.view.mark > mark) return;
        const span = { from: earlier.view.mark, to: later.view.mark };
        const failed = (error: unknown): Reading =>
          blind({ ...span, reason: `the database could not be read: ${causeOf(error)}` });
        const reading = await this.#between(earlier, later).catch(failed);
        this.#compared.push({ ...reading, to: span.to });
        this.#views = this.#views.filter((view) => view.mark >= span.to);
        await this.#chain.shift()?.release();
      }
    });
    return this.#comparing;
  }

  async #between(earlier: Snapshot, later: Snapshot): Promise<Reading> {
    const views = this.#views.filter(({ mark }) => mark <= later.view.mark);
    const whole = { from: earlier.view.mark, to: later.view.mark };
    const spanOf: Link["spanOf"] = (xid) => {
      const span = xid === undefined ? whole : spanAmong(views, (view) => sees(view, xid));
      return span.from < whole.from ? whole : span;
    };
    const link = { earlier, later, spanOf };
    const { xmax, running } = earlier.view;
    const isSameState = xmax === later.view.xmax && running.size === later.view.running.size;
    if (isSameState) return { changes: [], gaps: [] };

    const lines = await this.#lines(link);
    const before = await this.#tablesBy(earlier.query);
    const tables = await this.#tablesBy(later.query);
    this.tables = tables;
    if (JSON.stringify(before) !== JSON.stringify(tables)) {
      return blind({ ...whole, reason: "a table was created, altered, truncated or dropped" });
    }
    const decoded = tables.filter(({ isDecoded }) => isDecoded);
    let changes = await decode(lines ?? [], decoded, link);
    for (const table of tables) if (!lines || !table.isDecoded) changes = changes.concat(await scan(table, link));
    // A truncation or a rewrite shows even in an older snapshot, where it looks as if nothing had been there.
    const moved =
      "SELECT 1 FROM unnest($1::oid[], $2::oid[]) AS t (id, file) WHERE pg_relation_filenode(id) IS DISTINCT FROM file";
    const isMoved =
      (await this.#sessions.query(moved, [tables.map(({ oid }) => oid), tables.map(({ file }) => file)])).length > 0;
    return isMoved ? blind({ ...whole, reason: "a table was truncated, rewritten or dropped" }) : { changes, gaps: [] };
  }

  async #lines({ earlier, later }: Link): Promise<Line[] | undefined> {
    return this.#feed?.between(earlier.view, later.view).catch((error: unknown) => this.#loseFeed(error));
  }

  #skip(): void {
    if (this.#isResting) this.#feed?.skip(() => this.#isResting).catch((error: unknown) => this.#loseFeed(error));
  }

  #loseFeed(error: unknown): undefined {
    const feed = this.#feed;
    this.#feed = undefined;
    if (feed)
      this.#options.warn(`every check will now scan the tables, since logical decoding failed: ${causeOf(error)}`);
    feed?.close();
    return undefined;
  }
}

function blind(gap: Gap): Reading {
  return { changes: [], gaps: [gap] };
}

/** The server's message for a value of the wrong type quotes it, and it may be one that is to be redacted. */
function withoutValue(error: unknown): never {
  throw isAboutData(error) ? new Error("the key that was sent is not of its column's type") : error;
}
