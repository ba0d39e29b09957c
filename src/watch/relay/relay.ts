import { once } from "node:events";
import { connect, createServer, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { listenAt, parseLoopback } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import { RelayConnection, type TrafficTap, type UpstreamRoute } from "./connection.ts";

/** How long requests under way may take to finish once the relay is closing. */
const GRACE_MS = 5_000;

export interface RelayOptions {
  /** `HOST:PORT`, on loopback. */
  readonly listen: string;
  readonly upstream: URL;
  readonly host?: string;
  readonly headTimeoutMs: number;
  readonly tap: TrafficTap;
  readonly warn: (message: string) => void;
}

export interface Relay {
  readonly url: string;
  close(): Promise<void>;
}

export async function startRelay({ listen, upstream, host, headTimeoutMs, tap, warn }: RelayOptions): Promise<Relay> {
  const address = parseLoopback(listen);
  const connections = new Map<Socket, RelayConnection>();
  const route = { connect: connector(upstream, host, warn), host, headTimeoutMs };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    connections.set(client, new RelayConnection(client, route, tap));
    client.once("close", () => connections.delete(client));
  });
  const url = await listenAt(server, address);
  server.on("error", (error) => warn(`a connection could not be accepted: ${error.message}`));
  return {
    url,
    async close() {
      const closed = once(server.close(), "close");
      for (const connection of connections.values()) connection.drain();
      const timer = setTimeout(() => connections.forEach((connection) => connection.destroy()), GRACE_MS);
      await closed;
      clearTimeout(timer);
      route.connect.destroyAll();
    },
  };
}

/** Opens connections to the upstream. One may outlive its client, to hear how a write ended. */
function connector(
  upstream: URL,
  virtualHost: string | undefined,
  warn: RelayOptions["warn"],
): UpstreamRoute["connect"] & { destroyAll(): void } {
  const isTls = upstream.protocol === "https:";
  const host = upstream.hostname.replace(/^\[|\]$/g, "");
  const address = { host, port: Number(upstream.port || (isTls ? 443 : 80)), allowHalfOpen: true };
  const name = virtualHost?.replace(/:\d+$/, "") ?? host;
  const servername = isIP(name.replace(/^\[|\]$/g, "")) ? undefined : name;
  const open = new Set<Socket>();
  let lastProblem = "";
  // Reading into one buffer and copying out is quicker than a stream, which allocates 64 KiB for every read.
  const buffer = Buffer.allocUnsafe(64 * 1024);
  const connectOne: UpstreamRoute["connect"] = (onData) => {
    const callback = (size: number): boolean => {
      onData(Buffer.from(buffer.subarray(0, size)));
      return true;
    };
    const options = { ...address, onread: { buffer, callback } };
    const socket = isTls ? connectTls({ ...options, servername, ALPNProtocols: ["http/1.1"] }) : connect(options);
    const complain = (error: Error): void => {
      if (messageOf(error) !== lastProblem) warn(`the upstream cannot be reached: ${messageOf(error)}`);
      lastProblem = messageOf(error);
    };
    open.add(socket);
    socket.once("close", () => open.delete(socket));
    socket.once("error", complain).once(isTls ? "secureConnect" : "connect", () => {
      socket.off("error", complain);
      lastProblem = "";
    });
    return socket.setNoDelay(true);
  };
  return Object.assign(connectOne, { destroyAll: () => open.forEach((socket) => socket.destroy()) });
}
