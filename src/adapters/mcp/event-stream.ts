import type { ServerResponse } from "node:http";
import { encode, MESSAGE_BYTES, type Message } from "./messages.ts";

const KEEP_ALIVE_MS = 15_000;

/** An HTTP response that carries messages as server-sent events. */
export class EventStream {
  readonly #response: ServerResponse;

  /** `onClose` is called once, whichever side ends it. */
  constructor(response: ServerResponse, onClose: () => void) {
    this.#response = response;
    response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" }).flushHeaders();
    const keepAlive = setInterval(() => this.#write(":\n\n"), KEEP_ALIVE_MS).unref();
    response.once("close", () => {
      clearInterval(keepAlive);
      onClose();
    });
  }

  send(message: Message): void {
    this.#write(`event: message\ndata: ${encode(message)}\n\n`);
  }

  end(): void {
    this.#response.end();
  }

  /** A client that has stopped reading is taken to have hung up, since all that it is sent would stay in memory. */
  #write(text: string): void {
    if (this.#response.writableLength > MESSAGE_BYTES) this.#response.destroy();
    else if (!this.#response.writableEnded) this.#response.write(text);
  }
}
