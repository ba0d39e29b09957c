import { createReadStream } from "node:fs";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import { clipped } from "../base/text.ts";

/** What every importer is told about the file that it reads. */
export interface Input {
  readonly file: string;
  readonly encoding?: string;
  /** Told of anything that is left out, or looks wrong, without stopping the import. */
  readonly warn: (message: string) => void;
  /** Told how many records have been read. */
  readonly progress?: (records: number) => void;
  /** Told how many of them have then been written. */
  readonly onWritten?: (records: number, total: number) => void;
}

export function invalid(problem: string, help?: string, place?: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, { help, place });
}

/** Text from a file, cut to a length that suits a message. */
export function quoted(text: string): string {
  return `\`${clipped(text, 60)}\``;
}

/** The first few of a list, for a message. */
export function some(texts: readonly string[], most = 5, total = texts.length): string {
  const shown = texts.slice(0, most).map(quoted).join(", ");
  return total > most ? `${shown} and ${total - most} more` : shown;
}

/** A file's text, piece by piece, without its byte-order mark. */
export async function* textOf({ file, encoding = "utf-8" }: Input): AsyncGenerator<string> {
  try {
    const decoder = new TextDecoder(encoding, { fatal: true });
    for await (const bytes of createReadStream(file)) yield decoder.decode(bytes as Buffer, { stream: true });
    yield decoder.decode();
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function unreadable(file: string, error: unknown): ShadowgateError {
  const help = "save it as UTF-8, or name its encoding, such as `--encoding windows-1252` or `--encoding utf-16le`";
  const { code } = error as NodeJS.ErrnoException;
  if (code === "ENOENT") return new ShadowgateError("not_found", "there is no such file", { place: file });
  return invalid(
    `cannot be read: ${messageOf(error)}`,
    String(code).startsWith("ERR_ENCODING") ? help : undefined,
    file,
  );
}
