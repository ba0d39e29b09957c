import * as z from "zod";
import { type Json, kindOf } from "../base/json.ts";
import { changeAt } from "../base/path.ts";
import { suggest } from "../base/suggest.ts";
import { SHARE_ERROR } from "./fields.ts";
import type { KeyPath, Place } from "./place.ts";

type Issue = z.core.$ZodIssue;

const FEW_KEYS = 10;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "`true` or `false`",
  array: "a list",
  object: "a map",
  record: "a map",
};

/** Reports every way in which a value does not fit its schema. */
export function checkShape(schema: z.ZodType, value: Json, place: Place): void {
  const { error } = schema.safeParse(value, { reportInput: true, error: expectation });
  for (const issue of error?.issues ?? []) reportIssue(issue, [], place);
}

/** The value if it fits its schema, or would without a few unknown keys. */
export function fitting<T>(schema: z.ZodType<T>, value: Json): T | undefined {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const unknown = error.issues.flatMap((issue) =>
    issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...issue.path.map(String), key]) : [],
  );
  const known = unknown.slice(0, FEW_KEYS).reduce((kept, path) => changeAt(kept, path, () => undefined), value);
  return schema.safeParse(known).data;
}

/** What was expected: the end of "`key` must be …", or for unknown keys the known ones. */
function expectation(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "invalid_type":
      return TYPE_NAMES[issue.expected];
    case "unrecognized_keys":
      return issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape).join(" ") : "";
    case "too_small":
      return issue.origin === "array" ? `a list of at least ${issue.minimum}` : `at least ${issue.minimum}`;
    case "too_big":
      return `at most ${issue.maximum}`;
    default:
      return undefined;
  }
}

function reportIssue(issue: Issue, parent: KeyPath, root: Place): void {
  const keys = [...parent, ...issue.path.map((key) => (typeof key === "number" ? key : String(key)))];
  const place = root.at(...keys);
  const name = nameOf(keys);
  const meant = issue.code === "invalid_union" ? issue.errors.find(fitsInKind) : undefined;
  if (meant) {
    for (const inner of meant) reportIssue(inner, keys, root);
  } else if (issue.code === "unrecognized_keys") {
    const known = issue.message.split(" ");
    for (const key of issue.keys) place.at(key).reportKey(`\`${key}\` is not a key of ${name}`, suggest(key, known));
  } else if (issue.input === undefined) {
    place.reportKey(`${nameOf(keys.slice(0, -1))} needs ${name}`);
  } else if (issue.code === "invalid_value") {
    place.report(`${name} cannot be ${shown(issue.input)}`, choiceHelp(keys, issue.input, issue.values.map(String)));
  } else {
    // Where a variable's name belongs, a wrong value is likely to be the secret itself.
    const found = String(keys.at(-1)).endsWith("_env") ? "" : `, but is ${shown(issue.input)}`;
    place.report(
      `${name} must be ${issue.message}${found}`,
      keys.length === 0 ? "start it with `agents:`" : valueHelp(issue),
    );
  }
}

/** Whether the value is the kind of thing that this branch of a union wants, and is wrong only in detail. */
function fitsInKind(issues: readonly Issue[]): boolean {
  return issues.every(({ code, path }) => path.length > 0 || (code !== "invalid_type" && code !== "invalid_value"));
}

function nameOf(keys: KeyPath): string {
  const key = keys.at(-1);
  if (key === undefined) return "the config";
  return typeof key === "number" ? `item ${key + 1} of ${nameOf(keys.slice(0, -1))}` : `\`${key}\``;
}

function shown(value: unknown): string {
  if (value === null || value === "" || (Array.isArray(value) && value.length === 0)) return "empty";
  if (typeof value === "number" || typeof value === "boolean") return `\`${value}\``;
  if (typeof value === "string") return value.length > 40 || value.includes("://") ? "text" : `the text \`${value}\``;
  return Array.isArray(value) ? kindOf(value) : "a map";
}

function choiceHelp(keys: KeyPath, input: unknown, choices: readonly string[]): string | undefined {
  if (keys.at(-1) === "mode" && (input === "live" || input === "canary")) {
    return "a config can say only `shadow` or `off`; an owner goes higher with `shadowgate promote`";
  }
  const word = typeof input === "string" ? input : JSON.stringify(input);
  // `int` is fewer edits from `any`, which checks nothing, than from `integer`.
  const stem = word.replace(/\?$/, "");
  const whole = choices.find((choice) => stem && choice.startsWith(stem) && choice.endsWith(word.slice(stem.length)));
  return whole ? `did you mean \`${whole}\`?` : suggest(word, choices);
}

function valueHelp(issue: Issue): string | undefined {
  const { input, message } = issue;
  const expected = issue.code === "invalid_type" ? issue.expected : undefined;
  const figure = typeof input === "string" || typeof input === "number" ? /^([\d.]+) ?(%?)$/.exec(`${input}`) : null;
  if (figure && message === SHARE_ERROR && (figure[2] || Number(figure[1]) > 1) && Number(figure[1]) <= 100) {
    return `write ${figure[1]}% as \`${Number(`${figure[1]}e-2`)}\``;
  }
  if (input === null) return `give it a value${expected === "object" ? ", such as `{}`," : ""} or remove it`;
  if (typeof input === "object") return undefined;
  if (expected === "array") return "put it in brackets: `[…]`";
  if (expected === "number") return "write digits and a decimal point alone, with no quotes, unit or separator";
  return message === "text" && input !== "" ? "put it in quotes" : undefined;
}
