import type { Expected, Field } from "../../findings/facts.ts";
import type { PostgresTable, Query } from "./catalog.ts";
import { isAboutData } from "./sessions.ts";

/** Types that take many spellings and print one, which depends on the server's settings. */
const RESPELLED = ["interval", "money"];

/** Asks the server how it would print the values that go into such columns. It is asked nothing about any other. */
export async function withPrinted(
  expected: Expected,
  tables: readonly PostgresTable[],
  query: Query,
): Promise<Expected> {
  const table = tables.find(({ name }) => name === expected.table);

  async function printedOf(field: Field): Promise<Field> {
    const type = table?.types[table.columns.indexOf(field.path.join())];
    const [value] = field.values;
    if (!type || type.isArray || !RESPELLED.includes(type.base) || typeof value === "object") return field;
    // As text, a number would be read with the decimal mark of the server's currency.
    const given = type.base === "money" && typeof value === "number" ? "numeric" : "text";
    try {
      const [[printed] = []] = await query(`SELECT $1::${given}::${type.base}`, [value]);
      return printed && printed !== value ? { ...field, printed } : field;
    } catch (error) {
      if (isAboutData(error)) return field;
      throw error;
    }
  }

  const key = await Promise.all(expected.key.map(printedOf));
  return { ...expected, key, values: await Promise.all(expected.values.map(printedOf)) };
}
