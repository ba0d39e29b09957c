import { ShadowgateError } from "../../base/errors.ts";
import { amount } from "../../base/text.ts";
import { MESSAGE_BYTES } from "./messages.ts";

const NEWLINE = 0x0a;

/** The lines of a stream, without their ends. Unlike `readline`, it gives up on a line that never ends. */
export async function* linesOf(stream: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const line = new MessageBuffer();
  for await (const chunk of stream) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      line.add(chunk.subarray(start, end));
      yield line.take().replace(/\r$/, "");
      start = end + 1;
    }
    line.add(chunk.subarray(start));
  }
  const last = line.take();
  if (last !== "") yield last;
}

/** The whole of an HTTP body. */
export async function textOf(stream: AsyncIterable<Buffer>): Promise<string> {
  const body = new MessageBuffer();
  for await (const chunk of stream) body.add(chunk);
  return body.take();
}

/** The messages of a stream of server-sent events. `onId` hears where the stream could be resumed from. */
export async function* eventsOf(stream: AsyncIterable<Buffer>, onId: (id: string) => void): AsyncGenerator<string> {
  const data = new MessageBuffer();
  let event = new Map<string, string>();
  for await (const line of linesOf(stream)) {
    const [, field = "", value = ""] = /^(data|event|id): ?(.*)$/s.exec(line) ?? [];
    if (field === "data") data.add(Buffer.from(`${value}\n`));
    else event.set(field, value);
    if (line !== "") continue;
    const [text, id, type] = [data.take().trim(), event.get("id"), event.get("event") || "message"];
    event = new Map();
    if (id) onId(id);
    if (text !== "" && type === "message") yield text;
  }
}

class MessageBuffer {
  #parts: Buffer[] = [];
  #size = 0;

  add(part: Buffer): void {
    this.#size += part.length;
    if (this.#size > MESSAGE_BYTES) {
      throw new ShadowgateError("limit_exceeded", `a message is larger than ${amount(MESSAGE_BYTES)} bytes`);
    }
    this.#parts.push(part);
  }

  take(): string {
    const text = new TextDecoder().decode(Buffer.concat(this.#parts));
    this.#parts = [];
    this.#size = 0;
    return text;
  }
}
