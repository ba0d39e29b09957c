import { type EventEmitter, once } from "node:events";
import { messageOf, ShadowgateError } from "./errors.ts";

/** Where to listen. An IPv6 host keeps its brackets, as in a URL. */
export interface Address {
  readonly host: string;
  readonly port: number;
}

interface Server extends EventEmitter {
  listen(port: number, host: string): unknown;
  address(): unknown;
}

/** Reads `--listen`: `HOST:PORT`, or a port alone, which is on loopback. */
export function parseAddress(text: string): Address {
  const [, host = "127.0.0.1", port] = /^(?:([^:[\]/]+|\[[\da-f:]+\]):)?(\d{1,5})$/i.exec(text.trim()) ?? [];
  if (Number(port) <= 65_535) return { host, port: Number(port) };
  throw new ShadowgateError("invalid_input", `\`${text}\` is not an address to listen on`, {
    help: "give a port or HOST:PORT, such as 127.0.0.1:3000; port 0 picks a free one",
  });
}

/** Reads `--listen` for a proxy that has no authentication, and so is never offered to another machine. */
export function parseLoopback(text: string): Address {
  const address = parseAddress(text);
  if (isLoopback(address.host)) return address;
  throw new ShadowgateError("invalid_input", `\`${text}\` is not a loopback address`, {
    help: `the proxy has no authentication of its own, so give one such as 127.0.0.1:${address.port}`,
  });
}

export function isLoopback(host: string): boolean {
  return /^(?:localhost|\[::1\]|127(?:\.(?:25[0-5]|2[0-4]\d|1?\d?\d)){3})$/i.test(host);
}

/** Has a server listen, and gives the origin at which it is reached. */
export async function listenAt(server: Server, { host, port }: Address): Promise<string> {
  try {
    server.listen(port, host.replace(/[[\]]/g, ""));
    await once(server, "listening");
  } catch (cause) {
    throw new ShadowgateError("invalid_input", `cannot listen on ${host}:${port}: ${messageOf(cause)}`, {
      help: "choose another address with --listen",
      cause,
    });
  }
  const bound = server.address() as { readonly address: string; readonly port: number };
  return `http://${bound.address.includes(":") ? `[${bound.address}]` : bound.address}:${bound.port}`;
}
