import { groupBy } from "../base/group.ts";
import type { JsonObject } from "../base/json.ts";
import { type Path } from "../base/path.ts";
import { concerns } from "./compare.ts";
import { type Change, type Expected, type Field, fieldValues, recordKey } from "./facts.ts";
import { roughTokenOf } from "./spellings.ts";

function tokenAt(record: JsonObject | undefined, paths: readonly Path[]): string | undefined {
  return record && paths.map((path) => fieldValues(record, path).map(roughTokenOf).join()).join();
}

/** Finds changes by record or by value, so that many writes and many changes are not compared pair by pair. */
export class ChangeIndex {
  readonly #order: ReadonlyMap<Change, number>;
  readonly #byTable: ReadonlyMap<string, Change[]>;
  readonly #byRecord: ReadonlyMap<string, Change[]>;
  readonly #byValues = new Map<string, ReadonlyMap<string | undefined, Change[]>>();

  /** The changes of one record must be in the order in which they were made. Every result keeps that order. */
  constructor(changes: readonly Change[]) {
    this.#order = new Map(changes.map((change, at) => [change, at]));
    this.#byTable = groupBy(changes, ({ table }) => table);
    this.#byRecord = groupBy(changes, recordKey);
  }

  ofRecord(table: string, id: string): readonly Change[] {
    return this.#byRecord.get(recordKey({ table, id })) ?? [];
  }

  /** Changes whose record may have had these values on the given side. */
  having(table: string, side: "before" | "after", fields: readonly Field[]): readonly Change[] {
    const paths = fields.map(({ path }) => path);
    const name = JSON.stringify([table, side, paths]);
    const index =
      this.#byValues.get(name) ?? groupBy(this.#byTable.get(table) ?? [], (change) => tokenAt(change[side], paths));
    this.#byValues.set(name, index);
    const tokens = fields.map(({ values, printed }) => (printed ? [printed] : values).map(roughTokenOf).join());
    return index.get(tokens.join()) ?? [];
  }

  /** Changes to the records that an expectation is about. */
  about(expected: Expected): Change[] {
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
