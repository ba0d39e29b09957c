import { createReadStream } from "node:fs";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import { withoutCredentials } from "../../base/redact.ts";
import type { CommonOptions } from "../options/common.ts";

/** Control characters, and those that reorder text. Either could let recorded text pose as our own output. */
const UNSAFE = /[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu;
const PROGRESS_EVERY_MS = 1_000;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Text with its control characters escaped, so that it is safe on one line of a terminal. */
export function inert(text: string): string {
  return text.replace(UNSAFE, escaped);
}

function inertLines(text: string): string {
  return text.split("\n").map(inert).join("\n");
}

/** Prints a command's result: `value` under `--json`, and otherwise `lines`, each made inert. */
export function print(options: CommonOptions, value: unknown, lines: readonly string[]): void {
  process.stdout.write(`${options.json ? inertLines(JSON.stringify(value, null, 2)) : lines.map(inert).join("\n")}\n`);
}

/** Prints a file of JSON that is too large to hold. */
export async function printJsonFile(path: string): Promise<void> {
  for await (const text of createReadStream(path, "utf8")) {
    await new Promise((flushed) => process.stdout.write(inertLines(String(text)), flushed));
  }
}

/** Shows what a person must read before a command goes on. Under `--json` it goes to stderr, to keep stdout one value. */
export function show(options: CommonOptions, lines: readonly string[]): void {
  (options.json ? process.stderr : process.stdout).write(lines.map((line) => `${inert(line)}\n`).join(""));
}

export function warn(message: string): void {
  process.stderr.write(`warning: ${inert(message)}\n`);
}

/** Rows as lines with aligned columns. */
export function table(rows: readonly (readonly (string | number)[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => inert(String(cell))));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  return cells.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** A reporter of progress on stderr. It stays silent for work that takes less than a second. */
export function progress(label: string): (done: number, total?: number) => void {
  let last = performance.now();
  return (done, total) => {
    if (performance.now() - last < PROGRESS_EVERY_MS) return;
    last = performance.now();
    process.stderr.write(`${inert(label)}: ${done}${total === undefined ? "" : ` of ${total}`}\n`);
  };
}

/** Sets exit code 1: the command ran, and its answer is a `HOLD`, a refusal or a violation. */
export function exitWithNo(): void {
  process.exitCode = 1;
}

/** Reports an error that ended a command. A refusal exits 1; bad input or a fault exits 2. */
export function fail(error: unknown, options: CommonOptions): void {
  const code = error instanceof ShadowgateError ? error.code : "fault";
  const isSystemError = error instanceof Error && "syscall" in error;
  const stack = code === "fault" && !isSystemError && error instanceof Error ? error.stack : undefined;
  const message = withoutCredentials(messageOf(error));
  process.stderr.write(`${inertLines(withoutCredentials(stack ?? message))}\n`);
  if (options.json) print(options, { error: { code, message } }, []);
  process.exitCode = code === "refused" ? 1 : 2;
}
