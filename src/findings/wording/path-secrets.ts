import { unescape } from "node:querystring";
import { REDACTED } from "../../base/redact.ts";
import { SECRET_NAME } from "../intent/request.ts";

// Nothing marks a token in a path, so this goes by shape: a segment is shown if it is made of words, numbers and UUIDs.

const UUID = /(?<![a-z\d])[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}(?![a-z\d])/gi;
/** A number of up to 64 bits with or without a few letters before it, part of a time, or a word in capitals. */
const PLAIN = /^(?:(?:[A-Z]{0,4}|[a-z]{0,4})\d{1,20}|\d+T\d+Z?|[A-Z]{1,12})$/;
const CAMEL_CASE = /^[A-Z]?[a-z]+(?:[A-Z][a-z]+)*\d{0,20}$/;
const LONGEST_WORD = 20;
/** Fewer unexplained characters than this are too few to be a token. */
const RANDOM_LENGTH = 10;
/** In one case only, a token needs at least this many. */
const ONE_CASE_LENGTH = 16;
/** Path segments after which even a short value is likely to be a secret. */
const ANNOUNCES_SECRET = /^(?:otp|pin|reset|verify|magic[-_]?link)$/i;
const ROUTE_WORD = /^[a-z_-]{0,24}$/;
const SMALL_ID = /^\d{1,5}$/;
/** A secret is found in other text by its first characters, since a message may have cut it short. */
const LEAD = 8;

/** A segment of a path, and the values of its matrix parameters, which are most often a session's id. */
export function splitSegment(segment: string): [bare: string, parameters: string[]] {
  const [bare = "", ...parameters] = segment.split(/;|%(?:25)?3b/i);
  return [bare, parameters.map((parameter) => parameter.slice(parameter.indexOf("=") + 1))];
}

/** Whether a segment of a path could be a credential, by its shape or by the segment before it. */
export function isSecretSegment(segment: string, previous = ""): boolean {
  const text = unescape(unescape(segment));
  const isAnnounced = SECRET_NAME.test(previous) || ANNOUNCES_SECRET.test(previous);
  // After a plural, such as `tokens`, comes the id of one.
  const isId = /s$/i.test(previous) && (/^\d+$/.test(text) || text.replace(UUID, "") === "");
  if (isAnnounced && !isId && !ROUTE_WORD.test(text) && !SMALL_ID.test(text)) return true;
  const names = text.split("=").slice(0, -1);
  return names.some((name) => SECRET_NAME.test(name)) || looksRandom(text);
}

function looksRandom(text: string): boolean {
  const pieces = text.replace(UUID, "").match(/[a-z\d]+/gi) ?? [];
  const odd = pieces.filter((piece) => !PLAIN.test(piece) && !isWords(piece)).join("");
  const hasBothCases = /[a-z]/.test(odd) && /[A-Z]/.test(odd);
  return odd.length >= RANDOM_LENGTH && (hasBothCases || pieces.join("").length >= ONE_CASE_LENGTH);
}

function isWords(piece: string): boolean {
  const isWord = (word: string): boolean =>
    word.length <= LONGEST_WORD && /[aeiouy]/i.test(word) && !/[^aeiouy]{6}/i.test(word);
  return CAMEL_CASE.test(piece) && (piece.match(/[A-Z]?[a-z]+/g) ?? []).every(isWord);
}

/** Text without these secrets, whole or cut short. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  return secrets.filter(({ length }) => length >= LEAD).reduce(withoutSecret, text);
}

function withoutSecret(text: string, secret: string): string {
  const lead = secret.slice(0, LEAD);
  let kept = "";
  let from = 0;
  for (let at = text.indexOf(lead); at >= 0; at = text.indexOf(lead, from)) {
    let length = LEAD;
    while (length < secret.length && text[at + length] === secret[length]) length += 1;
    kept += text.slice(from, at) + REDACTED;
    from = at + length;
  }
  return kept + text.slice(from);
}
