import { userInfo } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../base/duration.ts";

/** The flags that every command takes. */
export interface CommonOptions {
  readonly config?: string;
  readonly ledger?: string;
  readonly agent?: string;
  readonly release?: string;
  readonly json?: boolean;
}

/** A command's own flags together with the common ones. */
export function optionsOf<Own = unknown>(command: Command): CommonOptions & Own {
  return command.optsWithGlobals() as CommonOptions & Own;
}

/** `--by`, for commands that record who acted. Read it with `personOf`. */
export function byOption(): Option {
  return new Option("--by <name>", "who is doing this, for the record (default: your login name)");
}

export function personOf({ by }: { readonly by?: string }): string {
  try {
    return by ?? userInfo().username;
  } catch {
    // A container may run under an id that has no name, and that must not stop a kill.
    return `uid ${process.getuid?.()}`;
  }
}

export function noteOption(): Option {
  return new Option("--note <text>", "a note for the record");
}

export function limitOption(): Option {
  return new Option("--limit <n>", "the most to list").argParser(positiveInteger).default(100);
}

export function signingKeyOption(): Option {
  return new Option("--signing-key <file>", "an owner's private key");
}

/** Parses a flag that may be given several times into a list. */
export function repeated<Value>(parse: (text: string) => Value): (text: string, earlier?: Value[]) => Value[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export function commaList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 up.");
  return Number(text);
}

/** A moment, given as a date, a time with its zone, or a duration back from now such as `2h`. */
export function moment(text: string): number {
  if (/^[\d.]+ ?[a-z]+$/.test(text)) return Date.now() - parseDuration(text);
  const day = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1];
  if (day && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day)) return Date.parse(text);
  throw new InvalidArgumentError(
    "Give a duration (2h), a UTC date (2030-01-31) or a time with its zone (2030-01-31T09:00Z).",
  );
}
