import { ShadowgateError } from "./errors.ts";

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1_000],
  ["ms", 1],
] as const;

/** Milliseconds in a duration such as `90s` or `24h`. */
export function parseDuration(text: string): number {
  const [, amount, name] = /^(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+)$/.exec(text.trim()) ?? [];
  const unit = UNITS.find(([known]) => known === name);
  if (!unit) {
    throw new ShadowgateError("invalid_input", `\`${text}\` is not a duration`, {
      help: "write a number of at most nine digits and one of ms, s, m, h or d, such as `24h`",
    });
  }
  return Math.round(Number(amount) * unit[1]);
}

/** A duration in its largest fitting unit, to one decimal. */
export function formatDuration(ms: number): string {
  const [name, size] = UNITS.find(([, unit]) => ms >= unit) ?? ["ms", 1];
  return `${Number((ms / size).toFixed(1))}${name}`;
}

/** A delay that a timer can hold. Node fires a longer one, of about 25 days or more, at once. */
export function timerDelay(ms: number): number {
  return Math.min(ms, 2 ** 31 - 1);
}
