import { isObject, type Json } from "./json.ts";
import { changeAt, type Path } from "./path.ts";

export const REDACTED = "[redacted]";

const WRAPPED: readonly Path[] = [["structuredContent"], ["content", "*", "text"]];

export function redact(value: Json, paths: readonly Path[]): Json {
  if (typeof value === "string" && paths.length > 0) return redactText(value, paths);
  return paths.reduce((kept, path) => changeAt(kept, path, () => REDACTED), value);
}

/** In malformed arguments, such as JSON that was cut short, no path can be found. So none of them is kept. */
export function redactArgs(args: Json, paths: readonly Path[]): Json {
  return paths.length > 0 && !isObject(args) ? REDACTED : redact(args, paths);
}

export function holdsRedacted(value: Json): boolean {
  return JSON.stringify(value).includes(REDACTED);
}

/** An MCP result wraps what the tool gave, and often has it twice: as a value, and as text. */
export function redactResult(result: Json, paths: readonly Path[]): Json {
  if (paths.length === 0) return result;
  const unwrapped = (wrapper: Json, path: Path): Json => changeAt(wrapper, path, (inner) => redact(inner, paths));
  return redact(WRAPPED.reduce(unwrapped, result), paths);
}

/** Many tools answer with JSON in a string. Text that has nothing to redact stays just as it is. */
function redactText(text: string, paths: readonly Path[]): string {
  try {
    const kept = JSON.stringify(redact(JSON.parse(text) as Json, paths));
    return kept.includes(REDACTED) ? kept : text;
  } catch {
    return text;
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
