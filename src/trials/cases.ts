import { at, ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import { isObject, type JsonObject, kindOf, toJson } from "../base/json.ts";

/** Characters in one file of cases, which is checked whole before any case is run. */
const FILE_SIZE = 200_000_000;

/** One object of a file of cases, and where it was read. */
export interface CaseRecord {
  readonly place: string;
  readonly value: JsonObject;
}

export interface Case {
  readonly id: string;
  /** What the module's handler is given. */
  readonly input: JsonObject;
  /** What rules see as `context`. */
  readonly context?: JsonObject;
}

/** Checks every record and gives the cases in order. `parse` reads one; a file of plain cases uses `caseOf`. */
export async function readCases<Parsed extends Case>(
  records: AsyncIterable<CaseRecord>,
  parse: (record: JsonObject) => Parsed,
): Promise<Parsed[]> {
  const cases: Parsed[] = [];
  const places = new Map<string, string>();
  let size = 0;
  for await (const { place, value } of records) {
    const parsed = at(place, () => parse(value));
    const first = places.get(parsed.id);
    if (first) throw new ShadowgateError("invalid_input", `case \`${parsed.id}\` is also at ${first}`, { place });
    size += JSON.stringify(value).length;
    if (size > FILE_SIZE) {
      const help = "split the file, and run each part";
      throw new ShadowgateError("limit_exceeded", `a file of cases may hold ${FILE_SIZE} characters`, { place, help });
    }
    places.set(parsed.id, place);
    cases.push(parsed);
  }
  return cases;
}

export function caseOf(record: JsonObject): Case {
  const key = record.case === undefined ? "id" : "case";
  const { [key]: id, context = null } = record;
  if (id === undefined) {
    throw new ShadowgateError("invalid_input", "this case has no `case` or `id`", {
      help: "give each case its id in your own system, so that a decision can be joined to it",
    });
  }
  if (context !== null && !isObject(context)) {
    throw new ShadowgateError("invalid_input", `\`context\` must be an object, but is ${kindOf(context)}`, {
      help: "`context` holds the facts that rules read; give text for the agent another name",
    });
  }
  return {
    id: checkId(Number.isSafeInteger(id) ? JSON.stringify(id) : id, `\`${key}\``),
    input: toJson(record, "case") as JsonObject,
    context: context ?? undefined,
  };
}
