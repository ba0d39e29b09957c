import type { Json } from "./json.ts";
import { changeAt, type Path } from "./path.ts";

export const REDACTED = "[redacted]";

export function redact(value: Json, paths: readonly Path[]): Json {
  return paths.reduce((kept, path) => changeAt(kept, path, () => REDACTED), value);
}

const CREDENTIALS: readonly RegExp[] = [
  /(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,1024}(?=@)/g,
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{16,}/g,
  /((?:^|[?&;\s])[\w-]{0,40}(?:password|secret|token|api[_-]?key|signature)=)[^\s&;"']+/gi,
  /(\b(?:sk|rk)[-_])[\w-]{16,}/g,
];

/** Text from an error or a URL, without the credentials that client libraries tend to quote. */
export function withoutCredentials(text: string): string {
  return CREDENTIALS.reduce((kept, pattern) => kept.replace(pattern, `$1${REDACTED}`), text);
}
