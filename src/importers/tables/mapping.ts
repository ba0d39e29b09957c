import { ShadowgateError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { AgentSpec, ArgSpec, ToolSpec } from "../../base/spec.ts";
import { suggest } from "../../base/suggest.ts";
import { invalid, quoted } from "../input.ts";
import { currencyOf, decimalsOf } from "./numbers.ts";
import { cellText, fold, type TableRow } from "./table.ts";
import { type Notation, stringOf, valueOf } from "./values.ts";

/** What a row may stand for besides a tool: people did nothing, or the row is no decision. */
const NO_TOOL = ["none", "skip"] as const;

type Tool = Pick<ToolSpec, "name" | "effect" | "args" | "compare">;

export type Meaning = Tool | (typeof NO_TOOL)[number];

type Pairs<Value> = readonly (readonly [string, Value])[];

export interface MappingOptions extends Notation {
  /** `case`, `tool` or an argument, and the column that holds it. */
  readonly column?: Pairs<string>;
  /** A value of the `tool` column, and what it means. */
  readonly action?: Pairs<string>;
  /** An argument, and what its cells are multiplied by. */
  readonly scale?: Pairs<number>;
}

/** How one export's columns and words stand for an agent's tools and arguments. */
export class Mapping {
  /** The columns that may be read. */
  readonly columns: readonly string[];
  readonly #spec: AgentSpec;
  readonly #notation: Notation;
  readonly #columnOf: ReadonlyMap<string, string>;
  readonly #scales: ReadonlyMap<string, number>;
  readonly #meanings: ReadonlyMap<string, Meaning>;
  /** The first currency sign, and the first code, written with each argument's amounts. */
  readonly #currencies = new Map<string, string>();
  /** The currencies in which each scaled argument has been given. */
  readonly #scaledIn = new Map<string, Set<string>>();

  constructor(spec: AgentSpec, options: MappingOptions) {
    const args = [...spec.tools.values()].flatMap((tool) => [...(tool.args ?? [])]);
    const fields = ["case", "tool", ...args.map(([name]) => name)];
    const numbers = args.filter(([, { type }]) => type === "number" || type === "integer").map(([name]) => name);
    this.#spec = spec;
    this.#notation = options;
    this.#columnOf = checked("--column", options.column, fields, "`case`, `tool` or a declared argument");
    this.#scales = checked("--scale", options.scale, numbers, "an argument declared as a number");
    this.#meanings = new Map(options.action?.map(([word, tool]) => [fold(word), this.#named(tool) ?? unlisted(tool)]));
    this.columns = [...new Set(fields.map((field) => this.column(field)))];
  }

  column(field: string): string {
    return this.#columnOf.get(field) ?? field;
  }

  /** What the value of a flag such as `--tool` means. */
  meaning(flag: string, word: string): Meaning {
    const meaning = this.#named(word);
    if (meaning) return meaning;
    throw invalid(`${flag}: ${quoted(word)} is not a tool of \`${this.#spec.name}\``, suggest(word, this.#choices()));
  }

  caseOf(row: TableRow): string {
    const cell = row.cells.get(fold(this.column("case")));
    if (cell !== undefined) return stringOf(cell);
    throw invalid(`${quoted(this.column("case"))} is blank`, "give every row its case, or remove the row");
  }

  namesTool(row: TableRow): boolean {
    return row.cells.get(fold(this.column("tool"))) !== undefined;
  }

  meaningOf(row: TableRow): Meaning {
    const word = cellText(row.cells.get(fold(this.column("tool"))) ?? "");
    const meaning = this.#meanings.get(fold(word)) ?? this.#named(word);
    if (meaning) return meaning;
    if (word === "") {
      const help = "if people did nothing, add `--action =none`; if the case is not decided yet, `--action =skip`";
      throw invalid(`${quoted(this.column("tool"))} is blank`, help);
    }
    const help = `say what it means with \`--action "WORD=TOOL"\`; ${suggest(word, this.#choices())}`;
    throw invalid(`${quoted(word)} is not a tool of \`${this.#spec.name}\``, help);
  }

  argumentsOf(row: TableRow, tool: Tool): Record<string, Json> {
    const isCompared = (tool.effect === "write" || tool.effect === "contact") && tool.compare !== false;
    if (!tool.args && isCompared) {
      const help = "declare them in the config, such as `args: { order_id: string, amount: number }`, or `args: {}`";
      throw invalid(
        `\`${tool.name}\` has no \`args\`, so a table cannot say which cells are text and which numbers`,
        help,
      );
    }
    const entries = [...(tool.args ?? [])].map(([name, arg]) => [name, this.#argument(row, tool, name, arg)] as const);
    return Object.fromEntries(entries.flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])));
  }

  #argument(row: TableRow, tool: Tool, name: string, { type, optional }: ArgSpec): Json | undefined {
    const column = this.column(name);
    const cell = row.cells.get(fold(column));
    if (cell === undefined || (type !== "string" && /^(n\/a|null)$/i.test(cellText(cell)))) {
      if (optional) return undefined;
      if (row.cells.has(fold(column))) throw invalid(`${quoted(column)} is blank, but \`${tool.name}\` needs it`);
      throw invalid(
        `\`${tool.name}\` needs \`${name}\`, and there is no such column`,
        `name it with \`--column "${name}=HEADER"\``,
      );
    }
    try {
      if (type === "number" || type === "integer") this.#refuseMixedCurrencies(tool, name, cellText(cell));
      if (this.#scales.has(name)) this.#refuseMixedUnits(row, tool, name, cellText(cell));
      return valueOf(cell, type, this.#notation, this.#scales.get(name));
    } catch (error) {
      if (!(error instanceof ShadowgateError)) throw error;
      throw invalid(`${column}: ${error.problem}`, error.help);
    }
  }

  /** The currency is dropped from an amount, which is safe only while it is always the same or is compared apart. */
  #refuseMixedCurrencies(tool: Tool, name: string, text: string): void {
    const currency = currencyOf(text);
    if (currency === undefined || [...(tool.args?.keys() ?? [])].some((arg) => /currency/i.test(arg))) return;
    const key = `${/^[A-Z]{3}$/.test(currency) ? "code" : "sign"} ${name}`;
    const first = this.#currencies.get(key) ?? currency;
    this.#currencies.set(key, first);
    if (first === currency) return;
    throw invalid(
      `${quoted(text)} is in ${currency}, but an earlier row is in ${first}`,
      `convert the amounts, or give \`${tool.name}\` a \`currency\` argument`,
    );
  }

  /** One factor cannot turn both dollars and yen into their smallest units. */
  #refuseMixedUnits(row: TableRow, tool: Tool, name: string, text: string): void {
    const argument = [...(tool.args?.keys() ?? [])].find((arg) => /currency/i.test(arg));
    const cell = argument === undefined ? undefined : row.cells.get(fold(this.column(argument)));
    const currency = cell === undefined ? currencyOf(text) : cellText(cell);
    const seen = this.#scaledIn.get(name) ?? new Set();
    if (currency === undefined || seen.has(currency) || decimalsOf(currency) === undefined) return;
    const [first = currency] = seen;
    this.#scaledIn.set(name, seen.add(currency));
    if (decimalsOf(first) === decimalsOf(currency)) return;
    throw invalid(
      `\`--scale\` cannot fit both ${first} and ${currency}, whose smallest units differ`,
      "import each currency's rows apart, with its own `--scale`",
    );
  }

  #named(word: string): Meaning | undefined {
    const alike = [...this.#spec.tools.values()].filter(({ name }) => fold(name) === fold(word));
    const tool = this.#spec.tools.get(word) ?? (alike.length === 1 ? alike[0] : undefined);
    return tool ?? NO_TOOL.find((name) => name === fold(word));
  }

  #choices(): string[] {
    return [...this.#spec.tools.keys(), ...NO_TOOL];
  }
}

/** People may do what the agent has no tool for. Only its name is recorded. */
function unlisted(name: string): Tool {
  return { name, effect: "write", compare: false };
}

function checked<Value>(flag: string, pairs: Pairs<Value> = [], known: string[], wanted: string): Map<string, Value> {
  const [unknown] = pairs.find(([name]) => !known.includes(name)) ?? [];
  if (unknown !== undefined)
    throw invalid(`${flag}: ${quoted(unknown)} is not ${wanted}`, suggest(unknown, new Set(known)));
  return new Map(pairs);
}
