import { groupBy } from "../../base/group.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import { concerns } from "../compare/records.ts";
import { roughTokenOf } from "../compare/spellings.ts";
import { type Expectation, type ExpectedField, fieldValues } from "../intent/intent.ts";
import { type RecordChange, recordKey } from "../records.ts";

function tokenAt(record: JsonObject | undefined, paths: readonly Path[]): string | undefined {
  return record && paths.map((path) => fieldValues(record, path).map(roughTokenOf).join()).join();
}

/** Finds changes by record or by value, so that many writes and many changes are not compared pair by pair. */
export class ChangeIndex {
  readonly #order: ReadonlyMap<RecordChange, number>;
  readonly #byTable: ReadonlyMap<string, RecordChange[]>;
  readonly #byRecord: ReadonlyMap<string, RecordChange[]>;
  readonly #byValues = new Map<string, ReadonlyMap<string | undefined, RecordChange[]>>();

  /** The changes of one record must be in the order in which they were made. Every result keeps that order. */
  constructor(changes: readonly RecordChange[]) {
    this.#order = new Map(changes.map((change, at) => [change, at]));
    this.#byTable = groupBy(changes, ({ table }) => table);
    this.#byRecord = groupBy(changes, recordKey);
  }

  ofRecord(table: string, id: string): readonly RecordChange[] {
    return this.#byRecord.get(recordKey({ table, id })) ?? [];
  }

  /** Changes whose record may have had these values before or after them, as `side` says. */
  having(table: string, side: "before" | "after", fields: readonly ExpectedField[]): readonly RecordChange[] {
    const paths = fields.map(({ path }) => path);
    const name = JSON.stringify([table, side, paths]);
    const index =
      this.#byValues.get(name) ?? groupBy(this.#byTable.get(table) ?? [], (change) => tokenAt(change[side], paths));
    this.#byValues.set(name, index);
    const tokens = fields.map(({ values, printed }) => (printed ? [printed] : values).map(roughTokenOf).join());
    return index.get(tokens.join()) ?? [];
  }

  /** Changes to the records that an expectation is about. */
  about(expected: Expectation): RecordChange[] {
    const { table, id, key, values } = expected;
    const fields = key.length > 0 ? key : values;
    const found = new Set([
      ...(id === undefined ? [] : this.ofRecord(table, id)),
      ...this.having(table, "before", fields).filter((change) => concerns(expected, change, change.before)),
      ...this.having(table, "after", fields).filter((change) => concerns(expected, change, change.after)),
    ]);
    return [...found].sort((a, b) => (this.#order.get(a) ?? 0) - (this.#order.get(b) ?? 0));
  }
}
