import type { Expectation, ExpectedField } from "../../../findings/intent/intent.ts";
import type { PostgresTable, TextQuery } from "./catalog.ts";
import { isDataError } from "./sessions.ts";

/** Types that take many spellings and print one, which depends on the server's settings. */
const RESPELLED = ["interval", "money"];

/** Asks the server how it would print the values that go into such columns. It is asked nothing about any other. */
export async function withPrinted(
  expected: Expectation,
  tables: readonly PostgresTable[],
  query: TextQuery,
): Promise<Expectation> {
  const table = tables.find(({ name }) => name === expected.table);

  async function printedOf(field: ExpectedField): Promise<ExpectedField> {
    const type = table?.types[table.columns.indexOf(field.path.join())];
    const [value] = field.values;
    if (!type || type.isArray || !RESPELLED.includes(type.base) || typeof value === "object") return field;
    // As text, a number would be read with the decimal mark of the server's currency.
    const given = type.base === "money" && typeof value === "number" ? "numeric" : "text";
    try {
      const [[printed] = []] = await query(`SELECT $1::${given}::${type.base}`, [value]);
      return printed && printed !== value ? { ...field, printed } : field;
    } catch (error) {
      if (isDataError(error)) return field;
      throw error;
    }
  }

  const key = await Promise.all(expected.key.map(printedOf));
  return { ...expected, key, values: await Promise.all(expected.values.map(printedOf)) };
}
