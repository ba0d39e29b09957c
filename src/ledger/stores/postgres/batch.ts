import { hash } from "node:crypto";
import pg from "pg";
import { serialize } from "pg-protocol";
import type { Cell, Row, Statement } from "../../store.ts";

const DESCRIBE = serialize.describe({ type: "P" });
const EXECUTE = serialize.execute();
const SYNC = serialize.sync();

/** A ledger holds only text and whole numbers. */
const NUMBER_TYPES: readonly number[] = [pg.types.builtins.INT4, pg.types.builtins.INT8];

/** The statements that each connection has prepared. After a failure it is unknown, so the connection must be dropped. */
const PREPARED = new WeakMap<pg.Connection, Set<string>>();

/** A prepared statement keeps its plan when the planner's settings change, so readers and writers each have their own. */
export type Purpose = "reading" | "writing";

/**
 * Runs statements in order, in one round trip, and gives each one's rows. The first that fails ends the batch.
 * The driver's own pipeline has the server answer each statement apart, and those answers cost more than the work.
 */
export function runBatch(client: pg.ClientBase, purpose: Purpose, statements: readonly Statement[]): Promise<Row[][]> {
  return new Promise((resolve, reject) =>
    client.query(new Batch(purpose, statements, (error, answers) => (error ? reject(error) : resolve(answers)))),
  );
}

/** The driver calls `submit`, and then a handler for each message from the server. */
class Batch implements pg.Submittable {
  /** Where the URL sets `query_timeout`, the driver wraps this in order to clear its timer. */
  callback: (error: Error | undefined, answers: Row[][]) => void;
  readonly #purpose: Purpose;
  readonly #statements: readonly Statement[];
  readonly #answers: Row[][] = [];
  #columns: readonly pg.FieldDef[] = [];
  #rows: Row[] = [];

  constructor(purpose: Purpose, statements: readonly Statement[], callback: Batch["callback"]) {
    this.#purpose = purpose;
    this.#statements = statements;
    this.callback = callback;
  }

  submit(connection: pg.Connection): void {
    const prepared = PREPARED.get(connection) ?? new Set();
    PREPARED.set(connection, prepared);
    const messages: Buffer[] = [];
    for (const { sql, values } of this.#statements) {
      const { name, text } = preparedForm(this.#purpose, sql);
      if (!prepared.has(name)) messages.push(serialize.parse({ name, text }));
      prepared.add(name);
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
  readonly name: string;
  readonly text: string;
}

const FORMS = { reading: new Map<string, PreparedForm>(), writing: new Map<string, PreparedForm>() };

function preparedForm(purpose: Purpose, sql: string): PreparedForm {
  let form = FORMS[purpose].get(sql);
  if (!form) {
    let position = 0;
    const text = sql
      .replaceAll("IN (?)", "= ANY(?)")
      .replaceAll("store_time()", "current_setting('shadowgate.now')::bigint")
      .replaceAll("?", () => `$${++position}`);
    form = { name: `shadowgate_${purpose}_${hash("sha256", text).slice(0, 32)}`, text };
    FORMS[purpose].set(sql, form);
  }
  return form;
}
