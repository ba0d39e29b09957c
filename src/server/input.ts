import type { z } from "zod";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import { parseExact } from "../base/exact-json.ts";
import { LIMITS } from "../base/limits.ts";
import { suggest } from "../base/suggest.ts";

/** Room for the largest arguments, even with every character written as `\uXXXX`. */
export const BODY_BYTES = 8_000_000;
/** The deepest value, inside the three levels that a decision puts around it. */
const BODY_DEPTH = LIMITS.depth + 3;
/** No value within `LIMITS.valueSize` has more, and parsing millions would take many seconds. */
const BODY_VALUES = LIMITS.valueSize / 2;

/** A request's query or body, checked against its route. An unknown field is an error: it may be a misspelt `observe`. */
export function readInput(given: object, schema: z.ZodObject): unknown {
  const { data, error } = schema.safeParse(given instanceof ArrayBuffer ? parseBody(given) : given);
  const [issue] = error?.issues.toSorted((a, b) => Number(isUnknownField(b)) - Number(isUnknownField(a))) ?? [];
  if (!issue) return data;
  const place = issue.path.join(".");
  if (issue.code !== "unrecognized_keys")
    throw new ShadowgateError("invalid_input", `${place ? `\`${place}\`` : "the body"}: ${issue.message}`);
  const key = String(issue.keys[0]).slice(0, LIMITS.idLength);
  throw new ShadowgateError(
    "invalid_input",
    `\`${key}\` is not a field of ${place ? `\`${place}\`` : "this request"}`,
    {
      help: place ? undefined : suggest(key, Object.keys(schema.shape)),
    },
  );
}

function isUnknownField({ code }: { readonly code: string }): boolean {
  return code === "unrecognized_keys";
}

function parseBody(bytes: ArrayBuffer): unknown {
  if (bytes.byteLength === 0) return {};
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    checkShape(text);
    return parseExact(text);
  } catch (error) {
    if (error instanceof ShadowgateError) throw error;
    // The parser's own message quotes the body, which may hold anything.
    const where = / at position \d+/.exec(messageOf(error))?.[0] ?? "";
    throw new ShadowgateError("invalid_input", `the body is not JSON in UTF-8${where}`);
  }
}

/** Refuses a body that is too deep or has too many values, before any of it is built. */
function checkShape(text: string): void {
  let [depth, values, inString] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += Number(character === "\\");
    else if (character === "]" || character === "}") depth--;
    else if (character === "," || character === "[" || character === "{") {
      if (character !== "," && ++depth > BODY_DEPTH) throw tooMuch(`is nested more than ${BODY_DEPTH} levels deep`);
      if (++values > BODY_VALUES) throw tooMuch(`has more than ${BODY_VALUES} values`);
    }
  }
}

export function tooMuch(problem: string): ShadowgateError {
  return new ShadowgateError("limit_exceeded", `the body ${problem}`);
}
