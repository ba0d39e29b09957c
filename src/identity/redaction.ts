import { createHmac } from "node:crypto";
import { ShadowgateError } from "../base/errors.ts";
import { isList, isObject, type Json, own } from "../base/json.ts";
import { overlaps, type Path, valuesAt } from "../base/path.ts";
import type { Digests } from "../base/records.ts";
import { maskedArgs, REDACTED } from "../base/redact.ts";
import type { ToolSpec } from "../base/spec.ts";
import { EXACTLY, repeatShapeOf, type Shape, shapeAt } from "./shape.ts";

/** The secret that redacted values are digested with. It is never in the ledger, so a reader of that can guess nothing. */
export type RedactionKey = string;

/** Arguments as the ledger keeps them. */
export interface KeptArgs {
  readonly args: Json;
  readonly digests?: Digests;
}

const DIGEST_LENGTH = 32;

export function keyedDigest(key: RedactionKey | undefined, text: string): string {
  if (key === undefined) throw noRedactionKey();
  return createHmac("sha256", key).update(text).digest("hex");
}

export function noRedactionKey(): ShadowgateError {
  return new ShadowgateError("invalid_config", "`redact` needs a key, to tell redacted values apart", {
    help: "give every process the same SHADOWGATE_REDACT_KEY, such as the output of `openssl rand -hex 32`",
  });
}

/** Takes the redacted values out of arguments, and gives a keyed digest of each one's normal form in its place. */
export function conceal(tool: ToolSpec | undefined, given: Json, key: RedactionKey | undefined): KeptArgs {
  if (!tool?.redact.length) return { args: given };
  const args = maskedArgs(given, tool.redact);
  const isMasked = (path: Path): boolean => valuesAt(args, path)[0] !== valuesAt(given, path)[0];
  const places = isObject(given)
    ? [...placeholdersIn(args, tool.redact), ...placeholdersIn(args, [[]]).filter(isMasked)]
    : [];
  if (places.length === 0) return { args };
  const rules = tool.compare || EXACTLY;
  // A list that is kept is kept in its order, so one that moves with it must be digested in that order too.
  const isHidden = (list: Path): boolean =>
    tool.redact.some((path) => path.length <= list.length && overlaps(path, list));
  const together = rules.together?.filter((group) => group.every(isHidden));
  // A digest cannot be near another, so no tolerance applies.
  const shape = repeatShapeOf(given, { ...rules, together, tolerance: [] });
  const digestOf = (found: Shape | undefined): string => keyedDigest(key, found?.identity ?? "");
  const digests = places.map((path) => [path.join("."), digestOf(shapeAt(shape, path)[0]).slice(0, DIGEST_LENGTH)]);
  return { args, digests: Object.fromEntries(digests) };
}

/** Kept arguments in which each placeholder has its digest, so that two are equal only if their values were. */
export function comparable({ args, digests }: KeptArgs): Json {
  return digests ? replacePlaceholders(args, (path, text) => withDigest(text, own(digests, path.join(".")))) : args;
}

function withDigest(placeholder: string, digest: Json | undefined): string {
  return typeof digest === "string" ? `[redacted ${digest}]` : placeholder;
}

/** Whether some redacted value has no digest, and so cannot be compared: whoever recorded it did not have it. */
export function lacksDigest({ args, digests = {} }: KeptArgs, redact: readonly Path[]): boolean {
  return placeholdersIn(args, redact).some((path) => own(digests, path.join(".")) === undefined);
}

export function placeholdersIn(value: Json, redact: readonly Path[]): Path[] {
  const places: Path[] = [];
  replacePlaceholders(value, (path) => places.push(path));
  return places.filter((place) => redact.some((path) => overlaps(place, path)));
}

/** Text that holds JSON with a redacted part is a placeholder as a whole. */
export function replacePlaceholders(
  value: Json,
  replacement: (path: Path, text: string) => Json,
  path: Path = [],
): Json {
  if (typeof value === "string" && value.includes(REDACTED)) return replacement(path, value);
  const inside = (key: string, child: Json): Json => replacePlaceholders(child, replacement, [...path, key]);
  if (isList(value)) return value.map((item, index) => inside(String(index), item));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, inside(key, child)]));
}
