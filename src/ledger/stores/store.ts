export type Cell = string | number | null;

export type Row = Readonly<Record<string, Cell>>;

/**
 * SQL that SQLite and PostgreSQL both accept, with `?` for each value. `IN (?)` takes a list of texts, and
 * `store_time()` is what `now` gives.
 */
export interface Statement {
  readonly sql: string;
  readonly values: readonly (Cell | readonly string[])[];
}

/** A table whose rows are written whole. */
export interface TableSpec {
  readonly name: string;
  readonly key: readonly string[];
  /**
   * The columns that a later row with the same key changes. To set any other, even to its own value, would rewrite its
   * indexes. Where this is absent, a second row with one key is an error.
   */
  readonly changing?: readonly string[];
}

/** A row to write. Every row of one table has the same columns, in the same order. */
export interface Put {
  readonly table: TableSpec;
  readonly row: Row;
}

export type StoreRequest =
  | { readonly kind: "put"; readonly rows: readonly Put[] }
  | { readonly kind: "select"; readonly statements: readonly Statement[] }
  | { readonly kind: "write"; readonly statement: Statement }
  | { readonly kind: "lock"; readonly lock: Lock }
  | { readonly kind: "now" };

/**
 * Work inside a transaction. It yields requests and never awaits, so it is written once for both stores: SQLite runs it
 * to the end synchronously, and PostgreSQL sends it in batches.
 */
export type Work<T> = Generator<StoreRequest, T, unknown>;

export function sql(text: string, ...values: Statement["values"]): Statement {
  return { sql: text, values };
}

export function* select<R = Row>(statement: Statement): Work<R[]> {
  const [rows = []] = yield* selectAll<R>([statement]);
  return rows;
}

/** Several queries in one round trip. */
export function* selectAll<R = Row>(statements: readonly Statement[]): Work<R[][]> {
  return (yield { kind: "select", statements }) as R[][];
}

/** Two pieces of work that each begin with a query and change nothing. Those first queries share a round trip. */
export function* together<A, B>(first: Work<A>, second: Work<B>): Work<[A, B]> {
  const early = firstQueries(first);
  const answers = yield* selectAll([...early, ...firstQueries(second)]);
  return [yield* carryOn(first, answers.slice(0, early.length)), yield* carryOn(second, answers.slice(early.length))];
}

function firstQueries(work: Work<unknown>): readonly Statement[] {
  const step = work.next();
  if (step.done || step.value.kind !== "select") throw new Error("this work does not begin with a query");
  return step.value.statements;
}

function* carryOn<T>(work: Work<T>, answer: unknown): Work<T> {
  let step = work.next(answer);
  while (!step.done) step = work.next(yield step.value);
  return step.value;
}

/** How many rows a `FROM` clause has. */
export function* count(from: string, ...values: Statement["values"]): Work<number> {
  const [row] = yield* select<{ count: number }>(sql(`SELECT count(*) AS count FROM ${from}`, ...values));
  return row?.count ?? 0;
}

export function* write(statement: Statement): Work<void> {
  yield { kind: "write", statement };
}

export function* put(table: TableSpec, row: Row): Work<void> {
  yield { kind: "put", rows: [{ table, row }] };
}

export function* putAll(rows: readonly Put[]): Work<void> {
  yield { kind: "put", rows };
}

/** The clause that ends an insert into a table. */
export function onConflict({ key, changing }: TableSpec): string {
  if (!changing) return "";
  const changes = changing.map((column) => `${column} = excluded.${column}`).join(", ");
  return ` ON CONFLICT (${key.join(", ")}) DO ${changes ? `UPDATE SET ${changes}` : "NOTHING"}`;
}

/** The store's time, read once the transaction holds its locks. No other clock reaches the ledger. */
export function* now(): Work<number> {
  return (yield { kind: "now" }) as number;
}

export interface Lock {
  readonly name: string;
  readonly shared?: boolean;
}

/** Takes one more lock, for a session that needs it only near its end. */
export function* lock(wanted: Lock): Work<void> {
  yield { kind: "lock", lock: wanted };
}

export interface Access {
  /** Taken in order, before anything is read. With none, the transaction reads one snapshot and cannot write. */
  readonly locks: readonly Lock[];
  /** The commit survives a power cut. Every commit survives a killed process. */
  readonly durable?: boolean;
  /** How long to wait for the locks, in milliseconds. */
  readonly patience?: number;
  /** For a kill: it goes ahead of the transactions that are waiting for its first lock or for a connection. */
  readonly urgent?: boolean;
  /** How long an urgent transaction waits for any one answer before it gives its connection up, in milliseconds. */
  readonly silence?: number;
}

export const DEFAULT_PATIENCE = 10_000;
export const DEFAULT_SILENCE = 5_000;

/** Runs one piece of work inside an open transaction. */
export type Runner = <T>(work: Work<T>) => Promise<T>;

/** Stores lock, load and append. They know nothing of runs or rules. A failure of theirs is `ledger_unavailable`. */
export interface Store {
  readonly dialect: "sqlite" | "postgres";
  transact<T>(access: Access, work: () => Work<T>): Promise<T>;
  /** One transaction across awaits, for imports, copies and verification. */
  session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T>;
  /** Tells a planner that goes by statistics what the tables now hold. It never fails. */
  sample?(): Promise<void>;
  /** Clears what erased payloads may have left in the store. It gives a sentence for each thing that it could not clear. */
  scrub(): Promise<string[]>;
  /** Frees the space of deleted rows without holding writers up for long, and says what became of it. It never fails. */
  reclaim(): Promise<string>;
  close(): Promise<void>;
}
