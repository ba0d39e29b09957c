import { WATCH_LIMITS } from "../limits.ts";

/** A start line and headers, as Latin-1 text: one character for each byte. */
export interface MessageHead {
  readonly text: string;
  /** Empty in a response. */
  readonly method: string;
  readonly target: string;
  /** Zero in a request. */
  readonly status: number;
}

/** Some bytes of a stream, and what they are. The `raw` of all pieces, in order, is the stream itself. */
export interface Piece {
  readonly raw: Buffer;
  readonly head?: MessageHead;
  /** `raw` is content, not framing. */
  readonly isBody?: boolean;
  /** The message ends with it. */
  readonly isLast?: boolean;
  /** Why these bytes, and all that follow, cannot be read as HTTP. */
  readonly broken?: string;
}

const TOKEN = "[!#$%&'*+.^_`|~\\w-]+";
const TEXT = "[\\t\\x20-\\x7e\\x80-\\xff]*";
const FIELD = `${TOKEN}:${TEXT}\\r\\n`;
const REQUEST = new RegExp(`^(${TOKEN}) ([\\x21-\\x7e\\x80-\\xff]+) HTTP/1\\.[01]\\r\\n(?:${FIELD})*\\r\\n$`);
const RESPONSE = new RegExp(`^HTTP/1\\.[01] ([1-9]\\d\\d)(?: ${TEXT})?\\r\\n(?:${FIELD})*\\r\\n$`);
const TRAILER = new RegExp(`^${FIELD}$`);
const CHUNK_SIZE = new RegExp(`^0*([\\da-fA-F]{1,12})(?:;${TEXT})?\\r\\n$`);
const FRAMING = /\r\n(content-length|transfer-encoding):([^\r]*)/gi;
const BLANK_LINE = Buffer.from("\r\n\r\n");
const [CR, LF] = [13, 10];

/** A head's fields by lower-case name. Repeated ones are joined by commas. */
export function headersOf({ text }: MessageHead): Map<string, string> {
  const headers = new Map<string, string>();
  for (const line of text.split("\r\n").slice(1, -2)) {
    const colon = line.indexOf(":");
    const [name, value] = [line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim()];
    headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
  }
  return headers;
}

type State = "head" | "sized" | "size" | "chunk" | "chunk-end" | "trailers" | "to-close" | "broken";

/**
 * Finds where the HTTP/1 messages of one direction begin and end, and alters nothing. It is strict: wherever two
 * servers could read the bytes differently, it gives up instead of guessing.
 */
export class Framer {
  readonly #hasBody: ((head: MessageHead) => boolean) | undefined;
  #state: State = "head";
  #remaining = 0;
  /** An unfinished head. It is the only thing that is kept back. */
  #withheld: Buffer[] = [];
  #withheldSize = 0;
  /** The last bytes of an unfinished head, or an unfinished line of chunked framing. */
  #text = "";
  #broken = "";

  /** For responses, give `hasBody`: whether one has a body depends on the request that it answers. */
  constructor(hasBody?: (head: MessageHead) => boolean) {
    this.#hasBody = hasBody;
  }

  get isWithholding(): boolean {
    return this.#withheldSize > 0;
  }

  /** Pieces are given one by one, so that a response's head is seen before the next is framed. */
  push(chunk: Buffer, take: (piece: Piece) => void): void {
    for (let rest = chunk; rest.length > 0; ) {
      const kept = this.#withheldSize;
      const piece = this.#next(rest);
      if (!piece) return;
      take(piece);
      const used = piece.raw.length - kept;
      if (used === rest.length) return;
      rest = rest.subarray(used);
    }
  }

  /** Stops reading the stream as HTTP, and gives up what was kept back. */
  abandon(reason: string, rest: Buffer = Buffer.alloc(0)): Piece {
    this.#state = "broken";
    this.#broken ||= reason;
    return { raw: this.#release(rest), broken: this.#broken };
  }

  #next(rest: Buffer): Piece | undefined {
    switch (this.#state) {
      case "head":
        return this.#head(rest);
      case "sized":
      case "chunk":
        return this.#content(rest);
      case "to-close":
        return { raw: rest, isBody: true };
      case "broken":
        return { raw: rest, broken: this.#broken };
      default:
        return this.#line(rest);
    }
  }

  #head(rest: Buffer): Piece | undefined {
    if (!this.isWithholding && (rest[0] === CR || rest[0] === LF)) return { raw: rest.subarray(0, 1) };
    const tail = this.#text;
    const found = (tail ? Buffer.concat([Buffer.from(tail, "latin1"), rest]) : rest).indexOf(BLANK_LINE);
    const end = found < 0 ? rest.length : found + BLANK_LINE.length - tail.length;
    if (this.#withheldSize + end > WATCH_LIMITS.head) return this.abandon("its headers are too long", rest);
    if (found >= 0) return this.#open(this.#release(end === rest.length ? rest : rest.subarray(0, end)));
    const text = tail + rest.toString("latin1");
    if (/[^\r]\n/.test(text)) return this.abandon("a line ends without a carriage return", rest);
    this.#withheld.push(rest);
    this.#withheldSize += rest.length;
    this.#text = text.slice(1 - BLANK_LINE.length);
    return undefined;
  }

  #release(rest: Buffer): Buffer {
    this.#text = "";
    if (!this.isWithholding) return rest;
    const raw = Buffer.concat([...this.#withheld, rest]);
    this.#withheld = [];
    this.#withheldSize = 0;
    return raw;
  }

  #open(raw: Buffer): Piece {
    const text = raw.toString("latin1");
    const [matched, first = "", target = ""] = (this.#hasBody ? RESPONSE : REQUEST).exec(text) ?? [];
    if (!matched) return this.abandon("its start line or a header is malformed", raw);
    const head = this.#hasBody
      ? { text, method: "", target, status: Number(first) }
      : { text, method: first, target, status: 0 };
    const length = this.#hasBody?.(head) === false ? 0 : lengthOf(text, this.#hasBody !== undefined);
    if (length === undefined) return this.abandon("the length of its body is ambiguous", raw);
    if (typeof length === "string") this.#state = length;
    else if (length > 0) [this.#state, this.#remaining] = ["sized", length];
    return { raw, head, isLast: length === 0 };
  }

  #content(rest: Buffer): Piece {
    const raw = rest.length > this.#remaining ? rest.subarray(0, this.#remaining) : rest;
    this.#remaining -= raw.length;
    if (this.#remaining === 0) this.#state = this.#state === "sized" ? "head" : "chunk-end";
    return { raw, isBody: true, isLast: this.#state === "head" };
  }

  #line(rest: Buffer): Piece {
    const end = rest.indexOf(LF) + 1;
    const raw = end === 0 ? rest : rest.subarray(0, end);
    const line = this.#text + raw.toString("latin1");
    if (line.length > WATCH_LIMITS.head) return this.abandon("a line of its chunked body is too long", raw);
    this.#text = end === 0 ? line : "";
    if (end === 0) return { raw };
    const next = this.#after(line);
    if (!next) return this.abandon("its chunked body is malformed", raw);
    this.#state = next;
    return { raw, isLast: next === "head" };
  }

  #after(line: string): State | undefined {
    if (this.#state === "chunk-end") return line === "\r\n" ? "size" : undefined;
    if (this.#state === "trailers") {
      if (line === "\r\n") return "head";
      return TRAILER.test(line) ? "trailers" : undefined;
    }
    const size = CHUNK_SIZE.exec(line)?.[1];
    if (size === undefined) return undefined;
    this.#remaining = Number.parseInt(size, 16);
    return this.#remaining > 0 ? "chunk" : "trailers";
  }
}

/** A body's length in bytes, or the state in which to start reading one that has none. */
function lengthOf(text: string, isResponse: boolean): number | "size" | "to-close" | undefined {
  FRAMING.lastIndex = 0;
  const field = FRAMING.exec(text);
  if (!field) return isResponse ? "to-close" : 0;
  if (FRAMING.test(text)) return undefined;
  const [, name = "", value = ""] = field;
  if (name.length === "content-length".length) return /^[ \t]*\d{1,15}[ \t]*$/.test(value) ? Number(value) : undefined;
  if (/(^|,)[ \t]*chunked[ \t]*$/i.test(value)) return "size";
  return isResponse ? "to-close" : undefined;
}
