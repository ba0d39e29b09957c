import { isList, isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import { objectAt, withMeta } from "./messages.ts";
import { digitsOf, marked, plain } from "./numbers.ts";

/** In a recorded result's `_meta`: a tree of the result's own keys, with each number's digits where it stands. */
const SPELLINGS = "shadowgate/numbers";

/** A result as it is recorded to be given again. The ledger alone could not tell a long number from a string. */
export function withSpellings(served: JsonObject, redact: (result: Json) => Json): JsonObject {
  const result = plain(served);
  const spellings = spellingsOf(served, redact(result));
  return spellings === undefined ? result : withMeta(result, SPELLINGS, spellings);
}

/** A recorded result, with its numbers as the server wrote them. */
export function respelled(recorded: JsonObject): JsonObject {
  const { [SPELLINGS]: spellings, ...meta } = objectAt(recorded, "_meta");
  return spellings === undefined ? recorded : (respell({ ...recorded, _meta: meta }, spellings) as JsonObject);
}

/** Only what redaction has `kept` is noted. */
function spellingsOf(served: Json, kept: Json | undefined): Json | undefined {
  const digits = digitsOf(served);
  if (digits !== undefined) return kept === plain(served) ? digits : undefined;
  if (typeof served !== "object" || served === null || typeof kept !== "object" || kept === null) return undefined;
  const entries = Object.entries(served).flatMap(([key, child]): [string, Json][] => {
    const found = spellingsOf(child, own(kept as JsonObject, key));
    return found === undefined ? [] : [[key, found]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function respell(value: Json, spellings: Json | undefined): Json {
  if (typeof spellings === "string") return plain(marked(spellings)) === value ? marked(spellings) : value;
  if (!isObject(spellings)) return value;
  if (isList(value)) return value.map((child, at) => respell(child, own(spellings, String(at))));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, respell(child, own(spellings, key))]));
}
