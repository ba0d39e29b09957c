import { createParser, type EventSourceMessage } from "eventsource-parser";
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
  const decoder = new TextDecoder();
  const events: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: MESSAGE_BYTES,
    onEvent: (event) => events.push(event),
    onError: ({ type }) => {
      if (type === "max-buffer-size-exceeded") throw tooLarge();
    },
  });
  for await (const chunk of stream) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    for (const { id, event = "message", data } of events.splice(0)) {
      // The parser counts characters, and only those that it holds between chunks.
      if (Buffer.byteLength(data) > MESSAGE_BYTES) throw tooLarge();
      if (id) onId(id);
      if (event === "message" && data.trim() !== "") yield data;
    }
  }
}

function tooLarge(): ShadowgateError {
  return new ShadowgateError("limit_exceeded", `a message is larger than ${amount(MESSAGE_BYTES)} bytes`);
}

class MessageBuffer {
  #parts: Buffer[] = [];
  #size = 0;

  add(part: Buffer): void {
    this.#size += part.length;
    if (this.#size > MESSAGE_BYTES) throw tooLarge();
    this.#parts.push(part);
  }

  take(): string {
    const text = new TextDecoder().decode(Buffer.concat(this.#parts));
    this.#parts = [];
    this.#size = 0;
    return text;
  }
}
