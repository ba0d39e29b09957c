import { messageOf, ShadowgateError } from "../base/errors.ts";
import { parseExact } from "../base/exact-json.ts";
import type { JsonObject } from "../base/json.ts";
import { type Input, invalid, quoted, textOf } from "./input.ts";

/** Characters in one record. */
const RECORD_SIZE = 32_000_000;
const SHAPE = "give one JSON object per line, or one JSON array of objects";

export interface JsonRecord {
  /** The file, and the line on which the record starts. */
  readonly place: string;
  readonly value: JsonObject;
}

/** The objects in a file of JSON Lines or in a JSON array. Only one is in memory at a time. */
export async function* jsonRecords(input: Input): AsyncGenerator<JsonRecord> {
  const splitter = new Splitter(input.file);
  for await (const text of textOf(input)) for (const record of splitter.split(text)) yield record;
  splitter.end();
}

/** Finds where each record starts and ends, and on which line. Judging what lies between is left to `JSON.parse`. */
class Splitter {
  readonly #file: string;
  #line = 1;
  #inArray = false;
  #records = 0;
  #startLine = 1;
  #pending = "";
  #depth = 0;
  #inString = false;
  #escaped = false;

  constructor(file: string) {
    this.#file = file;
  }

  *split(text: string): Generator<JsonRecord> {
    for (let index = 0; index < text.length; ) {
      if (this.#depth === 0 && text[index] !== "{") {
        this.#between(text, index++);
        continue;
      }
      if (this.#depth === 0) {
        this.#records++;
        this.#startLine = this.#line;
      }
      const end = this.#scan(text, index);
      this.#pending += text.slice(index, end);
      index = end;
      if (this.#pending.length > RECORD_SIZE) {
        const problem = `this record is never closed, or is longer than ${RECORD_SIZE} characters`;
        throw new ShadowgateError("limit_exceeded", problem, { place: this.#place(), help: SHAPE });
      }
      if (this.#depth === 0) yield this.#take();
    }
  }

  end(): void {
    if (this.#depth > 0) throw invalid("this record is never closed", "was the line cut short?", this.#place());
    if (this.#inArray) {
      throw invalid("the array is never closed", "was the file cut short?", `${this.#file}:${this.#line}`);
    }
    if (this.#records === 0) throw invalid("holds no records", SHAPE, this.#file);
  }

  #between(text: string, index: number): void {
    const character = text.charAt(index);
    if (character === "\n") this.#line++;
    else if (character === "[" && !this.#inArray) this.#inArray = true;
    else if (character === "]" && this.#inArray) this.#inArray = false;
    else if (!/[\s,]/.test(character)) {
      const found = quoted(text.slice(index).split(/[\r\n]/, 1)[0] ?? "");
      throw invalid(`expected a JSON object, but found ${found}`, SHAPE, `${this.#file}:${this.#line}`);
    }
  }

  /** Reads to the end of the record or of the text, and gives the index after it. */
  #scan(text: string, from: number): number {
    for (let index = from; index < text.length; index++) {
      const character = text[index];
      if (character === "\n") {
        if (this.#inString) {
          throw invalid("this line ends inside a string", "was it cut short?", `${this.#file}:${this.#line}`);
        }
        this.#line++;
      } else if (this.#escaped) this.#escaped = false;
      else if (character === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = character === "\\";
      else if (character === "{") this.#depth++;
      else if (character === "}" && --this.#depth === 0) return index + 1;
    }
    return text.length;
  }

  #take(): JsonRecord {
    const text = this.#pending;
    this.#pending = "";
    try {
      return { place: this.#place(), value: parseExact(text) as JsonObject };
    } catch (error) {
      throw invalid(`this record is not valid JSON: ${messageOf(error)}`, undefined, this.#place());
    }
  }

  #place(): string {
    const place = `${this.#file}:${this.#startLine}`;
    return this.#inArray ? `${place} (item ${this.#records})` : place;
  }
}
