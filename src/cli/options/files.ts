import { InvalidArgumentError, Option } from "commander";
import { repeated } from "./common.ts";

type Pair<Value> = readonly [string, Value];

export function encodingOption(): Option {
  return new Option("--encoding <name>", "the file's encoding, such as windows-1252 or utf-16le (default: utf-8)");
}

export function caseAttributeOption(): Option {
  const description = "in OpenTelemetry traces, the attribute that holds the case id (default: gen_ai.conversation.id)";
  return new Option("--case-attribute <name>", description);
}

/** The flags that say how to read a table of decisions. */
export function tableOptions(): Option[] {
  return [
    new Option("--column <field=header>", "the column that holds case, tool or an argument (repeatable)").argParser(
      repeated(column),
    ),
    new Option(
      "--action <word=tool>",
      "what a word in the tool column means: a tool, none or skip (repeatable)",
    ).argParser(repeated(action)),
    new Option("--tool <tool>", "the tool of every row"),
    new Option("--scale <argument=factor>", "multiply an argument, as amount=100 for cents (repeatable)").argParser(
      repeated(scale),
    ),
    new Option("--decimal <mark>", "the decimal mark").choices(["point", "comma"]),
    new Option("--date-order <order>", "whether the day or the month comes first").choices(["dmy", "mdy"]),
    new Option("--sheet <name>", "the workbook's sheet (repeatable)").argParser(repeated(String)),
    new Option("--join <file>", "a second table, with one row for each case"),
    new Option("--join-sheet <name>", "the sheet of that table (repeatable)").argParser(repeated(String)),
    new Option("--on <header[=header]>", "the column that joins the two (default: the case)").argParser(joinColumns),
    new Option("--absent <tool>", "what people did on a case that has no row: a tool, none or skip"),
  ].map((option) => option.helpGroup("For tables:"));
}

function split(text: string, at: number, example: string): Pair<string> {
  if (at < 0 || at === text.length - 1) throw new InvalidArgumentError(`Write it as ${example}.`);
  return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

function column(text: string): Pair<string> {
  return split(text, text.indexOf("="), '"case=Ticket ID"');
}

function action(text: string): Pair<string> {
  return split(text, text.lastIndexOf("="), "Refunded=issue_refund");
}

function scale(text: string): Pair<number> {
  const [name, factor] = split(text, text.indexOf("="), "amount=100");
  if (!/^-?\d*\.?\d+$/.test(factor) || Number(factor) === 0) {
    throw new InvalidArgumentError("Give a factor such as 100 or 0.01.");
  }
  return [name, Number(factor)];
}

function joinColumns(text: string): Pair<string> {
  return text.includes("=") ? split(text, text.indexOf("="), '"Order=Order ID"') : [text, text];
}
