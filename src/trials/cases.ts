import { at, ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import { isList, isObject, type Json, type JsonObject, kindOf, toJson } from "../base/json.ts";

/** Characters in one file of cases, which is checked whole before any case is run. */
const FILE_SIZE = 200_000_000;

/** One object of a file of cases, and where it was read. */
export interface CaseRecord {
  readonly place: string;
  readonly value: JsonObject;
}

export interface Case {
  readonly id: string;
  /** At least one. They are made in order, in one run. */
  readonly turns: readonly CaseTurn[];
}

export interface CaseTurn {
  /** Empty where it has none. */
  readonly name: string;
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

/** A record is one turn, and is that turn's input as a whole, unless it is a conversation. */
export function caseOf(record: JsonObject): Case {
  const key = record.case === undefined ? "id" : "case";
  if (record[key] === undefined) {
    throw new ShadowgateError("invalid_input", "this case has no `case` or `id`", {
      help: "give each case its id in your own system, so that a decision can be joined to it",
    });
  }
  const id = nameOf(record[key], key);
  const context = contextOf(record.context, "context");
  const whole = toJson(record, "case") as JsonObject;
  if (!isConversation(whole)) return { id, turns: [{ name: "", input: whole, context }] };

  refuseOtherKeys(whole, [key, "context", "turns", "messages"], "a conversation");
  const turns = whole.turns.map((turn, index) => turnOf(turn, `turns.${index}`, context));
  const named = new Set<string>();
  for (const { name } of turns) {
    if (named.has(name)) throw misshapen(`turn \`${name}\` is there twice, and the second would be a redelivery`);
    if (name !== "") named.add(name);
  }
  return { id, turns };
}

/** An agent's own input may well have `turns`, so the key alone does not make a conversation. */
export function isConversation(record: JsonObject): record is JsonObject & { readonly turns: readonly Json[] } {
  const { turns } = record;
  return isList(turns) && turns.some((turn) => isObject(turn) && turn.turn !== undefined && isObject(turn.input));
}

function turnOf(turn: Json, path: string, usual: JsonObject | undefined): CaseTurn {
  if (!isObject(turn) || !isObject(turn.input)) throw misshapen(`\`${path}.input\` must be an object`);
  refuseOtherKeys(turn, ["turn", "input", "context"], `\`${path}\``);
  return {
    name: turn.turn === "" ? "" : nameOf(turn.turn, `${path}.turn`),
    input: turn.input,
    context: contextOf(turn.context, `${path}.context`) ?? usual,
  };
}

function nameOf(value: Json | undefined, path: string): string {
  return checkId(Number.isSafeInteger(value) ? JSON.stringify(value) : value, `\`${path}\``);
}

function contextOf(value: Json | undefined, path: string): JsonObject | undefined {
  if (value === undefined || value === null) return undefined;
  if (isObject(value)) return value;
  throw new ShadowgateError("invalid_input", `\`${path}\` must be an object, but is ${kindOf(value)}`, {
    help: "`context` holds the values that rules read; give text for the agent another name",
  });
}

function refuseOtherKeys(record: JsonObject, known: readonly string[], what: string): void {
  const other = Object.keys(record).find((key) => !known.includes(key));
  if (other !== undefined) throw misshapen(`${what} has an unknown key, \`${other}\``);
}

function misshapen(problem: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, {
    help: 'each of `turns` is like `{ "turn": "1", "input": { … } }`, and the handler is given only its `input`',
  });
}
