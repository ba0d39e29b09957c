import { isLosslessNumber, parse, stringify } from "lossless-json";
import { isList, isObject, type Json } from "./json.ts";
import { changeAt, type Path, valuesAt } from "./path.ts";

export const REDACTED = "[redacted]";

/** A shorter value, such as `5` or `US`, appears in many texts by chance and reveals little. */
const SHORTEST_SECRET = 4;
/** The keys under which MCP and LangChain keep what a tool gave. */
const WRAPPERS = ["structuredContent", "kwargs", "artifact", "update", "messages"];
const WORD = /[\p{L}\p{N}]/u;

/** In malformed arguments, such as JSON that was cut short, no path can be found. So none of them is kept. */
export function redactArgs(args: Json, paths: readonly Path[]): Json {
  return paths.length > 0 && !isObject(args) ? REDACTED : paths.reduce(redactAt, args);
}

/** Arguments without the values at `paths`, also where another argument quotes one, as a memo may. */
export function maskedArgs(args: Json, paths: readonly Path[]): Json {
  const secrets = secretsIn(args, paths);
  const mask = (value: Json): Json => {
    if (typeof value === "string") return withoutSecrets(value, secrets);
    if (isList(value)) return value.map(mask);
    return isObject(value)
      ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mask(child)]))
      : value;
  };
  return mask(redactArgs(args, paths));
}

/**
 * Redacts the value at a path, which may continue into a string that holds JSON. A `null` reveals nothing, so it stays.
 */
function redactAt(value: Json, [step, ...rest]: Path): Json {
  if (step === undefined) return value === null ? null : REDACTED;
  if (isLosslessNumber(value)) return value;
  if (typeof value === "string") return insideText(value, (inner) => redactAt(inner, [step, ...rest]));
  return changeAt(value, [step], (child) => redactAt(child, rest));
}

export function holdsRedacted(value: Json): boolean {
  return JSON.stringify(value).includes(REDACTED);
}

/** The texts and numbers that `paths` take out of a value. */
export function secretsIn(value: Json, paths: readonly Path[]): string[] {
  const leaves = (item: Json): string[] => {
    if (typeof item === "object") return Object.values(item ?? {}).flatMap(leaves);
    return typeof item === "boolean" ? [] : [String(item)];
  };
  const found = paths.flatMap((path) => valuesAt(value, path)).flatMap(leaves);
  return [...new Set(found)].filter((secret) => secret.length >= SHORTEST_SECRET);
}

/**
 * A result without the values at `paths`, and without the call's own `secrets` wherever it echoes them. Frameworks wrap
 * what a tool gave, so paths also start at each item of a list, under their own keys, and in any JSON text.
 */
export function redactResult(result: Json, paths: readonly Path[], secrets: readonly string[] = []): Json {
  if (paths.length === 0) return result;
  const visit = (value: Json, isRoot: boolean): Json => {
    if (typeof value === "number" || isLosslessNumber(value)) return secrets.includes(String(value)) ? REDACTED : value;
    if (typeof value === "string")
      return withoutSecrets(
        insideText(value, (inner) => visit(inner, true)),
        secrets,
      );
    const kept = isRoot ? paths.reduce(redactAt, value) : value;
    if (isList(kept)) return kept.map((item) => visit(item, isRoot));
    if (!isObject(kept)) return kept;
    return Object.fromEntries(
      Object.entries(kept).map(([key, child]) => [
        withoutSecrets(key, secrets),
        visit(child, isRoot && WRAPPERS.includes(key)),
      ]),
    );
  };
  return visit(result, true);
}

/** Text with each secret redacted wherever it appears as a whole word. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  return secrets.reduce(
    (kept, secret) =>
      kept.replaceAll(secret, (found, at: number) =>
        WORD.test(kept.charAt(at - 1) + kept.charAt(at + found.length)) ? found : REDACTED,
      ),
    text,
  );
}

/** Changes the JSON that a text holds, keeping every number's digits. Text with nothing to change stays as it is. */
function insideText(text: string, change: (inner: Json) => Json): string {
  if (!/^\s*[[{]/.test(text)) return text;
  try {
    const inner = parse(text) as Json;
    const changed = stringify(change(inner));
    return changed === undefined || changed === stringify(inner) ? text : changed;
  } catch {
    // Prose is kept. JSON that is cut short or repeats a key is redacted whole, since no path can be followed in it.
    return /^[\s[]*\{\s*["']/.test(text) ? REDACTED : text;
  }
}

const CREDENTIALS: readonly RegExp[] = [
  /(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,1024}(?=@)/g,
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{16,}/g,
  /((?:^|[?&;\s])[\w-]{0,40}(?:password|secret|token|api[_-]?key|signature)=)[^\s&;"']+/gi,
  /(\b(?:sk|rk)[-_])[\w-]{16,}/g,
  /(\bsg_)[\w-]{43}/g,
];

/** Text from an error or a URL, without the credentials that client libraries tend to quote. */
export function withoutCredentials(text: string): string {
  return CREDENTIALS.reduce((kept, pattern) => kept.replace(pattern, `$1${REDACTED}`), text);
}

/** The paths that any of an agent's tools redacts. */
export function redactedPaths(tools: ReadonlyMap<string, { readonly redact: readonly Path[] }>): Path[] {
  return [...tools.values()].flatMap(({ redact }) => redact);
}
