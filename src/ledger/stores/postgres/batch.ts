import { hash } from "node:crypto";
import pg from "pg";
import { serialize } from "pg-protocol";
import type { Cell, Row, Statement } from "../store.ts";

const DESCRIBE = serialize.describe({ type: "P" });
const EXECUTE = serialize.execute();
const SYNC = serialize.sync();

/** A ledger holds only text and whole numbers. */
const NUMBER_TYPES: readonly number[] = [pg.types.builtins.INT4, pg.types.builtins.INT8];

/** The statements that each connection has prepared. After a failure it is unknown, so the connection must be dropped. */
const PREPARED = new WeakMap<pg.Connection, Set<string>>();

/**
 * The prefix of the names under which statements stay prepared. A statement keeps its plan when the planner's settings
 * change, so readers and writers each have their own. With none, nothing outlasts the batch.
 */
export type Prefix = "reading" | "writing" | undefined;

/**
 * Runs statements in order, in one round trip, and gives each one's rows. The first that fails ends the batch.
 * The driver's own pipeline has the server answer each statement apart, and those answers cost more than the work.
 */
export function runBatch(client: pg.ClientBase, prefix: Prefix, statements: readonly Statement[]): Promise<Row[][]> {
  return new Promise((resolve, reject) =>
    client.query(new Batch(prefix, statements, (error, answers) => (error ? reject(error) : resolve(answers)))),
  );
}

/** The driver calls `submit`, and then a handler for each message from the server. */
class Batch implements pg.Submittable {
  /** Where the URL sets `query_timeout`, the driver wraps this in order to clear its timer. */
  callback: (error: Error | undefined, answers: Row[][]) => void;
  readonly #prefix: Prefix;
  readonly #statements: readonly Statement[];
  readonly #answers: Row[][] = [];
  #columns: readonly pg.FieldDef[] = [];
  #rows: Row[] = [];

  constructor(prefix: Prefix, statements: readonly Statement[], callback: Batch["callback"]) {
    this.#prefix = prefix;
    this.#statements = statements;
    this.callback = callback;
  }

  submit(connection: pg.Connection): void {
    const prepared = PREPARED.get(connection) ?? new Set();
    PREPARED.set(connection, prepared);
    const messages: Buffer[] = [];
    for (const { sql, values } of this.#statements) {
      const { names, text } = preparedForm(sql);
      const name = this.#prefix ? names[this.#prefix] : "";
      if (!prepared.has(name)) messages.push(serialize.parse({ name, text }));
      if (name) prepared.add(name);
      messages.push(serialize.bind({ statement: name, values: values.map(asText) }), DESCRIBE, EXECUTE);
    }
    messages.push(SYNC);
    connection.stream.write(Buffer.concat(messages));
  }

  handleRowDescription({ fields }: { fields: readonly pg.FieldDef[] }): void {
    this.#columns = fields;
  }

  handleDataRow({ fields }: { fields: readonly (string | null)[] }): void {
    const row: Record<string, Cell> = {};
    for (const [index, { name, dataTypeID }] of this.#columns.entries()) {
      const text = fields[index] ?? null;
      row[name] = text !== null && NUMBER_TYPES.includes(dataTypeID) ? Number(text) : text;
    }
    this.#rows.push(row);
  }

  handleCommandComplete(): void {
    this.#answers.push(this.#rows);
    this.#rows = [];
  }

  handleError(error: Error): void {
    this.callback(error, []);
  }

  handleReadyForQuery(): void {
    this.callback(undefined, this.#answers);
  }
}

function asText(value: Statement["values"][number]): string | null {
  if (value === null) return null;
  if (typeof value !== "object") return String(value);
  return `{${value.map((item) => `"${item.replace(/["\\]/g, "\\$&")}"`).join(",")}}`;
}

interface PreparedForm {
  readonly names: Readonly<Record<NonNullable<Prefix>, string>>;
  readonly text: string;
}

const FORMS = new Map<string, PreparedForm>();

function preparedForm(sql: string): PreparedForm {
  let form = FORMS.get(sql);
  if (!form) {
    let position = 0;
    const text = sql
      .replaceAll("IN (?)", "= ANY(?)")
      .replaceAll("store_time()", "current_setting('shadowgate.now')::bigint")
      .replaceAll("?", () => `$${++position}`);
    const digest = hash("sha256", text).slice(0, 32);
    form = { names: { reading: `shadowgate_reading_${digest}`, writing: `shadowgate_writing_${digest}` }, text };
    FORMS.set(sql, form);
  }
  return form;
}
