import { promisify } from "node:util";
import { brotliDecompress, gunzip, inflate } from "node:zlib";
import type { Json } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { exactNumber } from "../../findings/compare/values.ts";
import { fieldsOf } from "../../findings/intent/request.ts";
import { WATCH_LIMITS } from "../limits.ts";

const DECODERS = new Map([
  ["gzip", promisify(gunzip)],
  ["x-gzip", promisify(gunzip)],
  ["deflate", promisify(inflate)],
  ["br", promisify(brotliDecompress)],
]);
const TOO_LARGE = `it is larger than ${WATCH_LIMITS.body / 2 ** 20} MiB`;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?|[[\]{}]|-?\d[\d.eE+-]*/g;

/** A copy of a body on its way through. Past the limit it keeps nothing. */
export class BodyCopy {
  #parts: Buffer[] = [];
  #size = 0;

  add(part: Buffer): void {
    this.#size += part.length;
    if (this.#size > WATCH_LIMITS.body) this.#parts = [];
    else this.#parts.push(part);
  }

  /** The body as JSON, or null if it is empty. The message of an error says why not, and quotes none of it. */
  async read(headers: ReadonlyMap<string, string>): Promise<Json> {
    if (this.#size > WATCH_LIMITS.body) throw new Error(TOO_LARGE);
    if (this.#size === 0) return null;
    const codings = `${headers.get("content-encoding") ?? ""},${headers.get("transfer-encoding") ?? ""}`;
    const bytes = await decompress(Buffer.concat(this.#parts.splice(0)), codings);
    const type = headers.get("content-type")?.toLowerCase() ?? "";
    const text = textOf(bytes, /charset="?([\w-]+)/.exec(type)?.[1]);
    // `curl -d` calls JSON a form unless it is told otherwise, and many services read it as JSON all the same.
    const isForm = type.startsWith("application/x-www-form-urlencoded") && !/^\s*[[{]/.test(text);
    return isForm ? formOf(text) : jsonOf(text);
  }
}

async function decompress(bytes: Buffer, codings: string): Promise<Buffer> {
  let decoded = bytes;
  const names = codings.split(",").map((name) => name.trim().toLowerCase());
  for (const coding of names.reverse()) {
    if (["", "identity", "chunked"].includes(coding)) continue;
    const decode = DECODERS.get(coding);
    if (!decode) throw new Error("its encoding is not gzip, deflate or br");
    decoded = await decode(decoded, { maxOutputLength: WATCH_LIMITS.body }).catch((error: NodeJS.ErrnoException) => {
      throw new Error(error.code === "ERR_BUFFER_TOO_LARGE" ? TOO_LARGE : `it is not valid ${coding}`);
    });
  }
  return decoded;
}

function textOf(bytes: Buffer, charset = "utf-8"): string {
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not text in the character set that it declares");
  }
}

function formOf(text: string): Json {
  const fields = fieldsOf(text);
  if (JSON.stringify(fields).includes("\uFFFD")) throw new Error("a field of its form is not UTF-8");
  return fields;
}

function jsonOf(text: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch {
    throw new Error("it is neither JSON nor a URL-encoded form");
  }
  const levels: Set<string>[] = [];
  for (const [token] of text.matchAll(JSON_TOKEN)) {
    if (token === "[" || token === "{") levels.push(new Set());
    else if (token === "]" || token === "}") levels.pop();
    else if (token.endsWith(":")) addKey(levels.at(-1), JSON.parse(token.slice(0, -1)) as string);
    else if (!token.startsWith('"') && isRounded(token))
      throw new Error("a number in it has more digits than can be compared");
    if (levels.length > LIMITS.depth) throw new Error(`it is nested more than ${LIMITS.depth} levels deep`);
  }
  return value;
}

/** Parsers differ on which of two values they keep, so nothing says which was meant. */
function addKey(keys: Set<string> | undefined, key: string): void {
  if (keys?.has(key)) throw new Error("an object in it has one key twice");
  keys?.add(key);
}

/** A rounded id would be found equal to its neighbour. A double printed in full, as 17 digits, has lost nothing. */
function isRounded(token: string): boolean {
  if (typeof exactNumber(token) === "number") return false;
  return !token.includes(".") || exactNumber(Number(token).toPrecision(17)) !== token;
}
