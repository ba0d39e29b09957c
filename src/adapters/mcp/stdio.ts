import type { Readable, Writable } from "node:stream";
import { messageOf } from "../../base/errors.ts";
import { linesOf } from "./lines.ts";
import { decode, encode, errorReply, type Message } from "./messages.ts";
import { McpRelay, type ProxyOptions } from "./relay.ts";

/** Serves one client over a pair of pipes, until it closes its end or `stopped` resolves. Throws if the server fails. */
export async function serveStdio(
  options: ProxyOptions,
  { stdin, stdout }: { readonly stdin: Readable; readonly stdout: Writable },
  stopped: Promise<unknown>,
): Promise<void> {
  const send = (message: Message): void => void stdout.write(`${encode(message)}\n`);
  let onFailure: (error: Error) => void = () => undefined;
  const failed = new Promise<never>((_resolve, reject) => (onFailure = reject));
  const relay = new McpRelay(options, { send, onFailure });

  function take(line: string): void {
    try {
      relay.receive(decode(line));
    } catch (error) {
      options.warn(`the client wrote a line that is ${messageOf(error)}`);
      send({ id: null, ...errorReply(error) });
    }
  }

  async function read(): Promise<void> {
    for await (const line of linesOf(stdin)) if (line.trim() !== "") take(line);
    await relay.drain();
  }

  try {
    await Promise.race([read(), failed, stopped]);
  } finally {
    await relay.close();
    stdin.destroy();
  }
}
