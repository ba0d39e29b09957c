import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { onTestFinished } from "vitest";
import { withPort } from "./postgres.ts";

export interface Link {
  /** Once set, nothing passes either way, not even a close. */
  silent: boolean;
  cut(): void;
}

type Hook = (chunk: Buffer, link: Link) => void;

/** A relay on loopback before a test's own database. Its hooks see each chunk before it is passed on. */
export async function startRelay(url: string) {
  const links: Link[] = [];
  const hooks: { onRequest?: Hook; onReply?: Hook } = {};
  const listener = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const server = connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true });
    const link = { silent: false, cut: () => [client, server].map((socket) => socket.destroy()) };
    links.push(link);
    for (const [from, to, hook] of [
      [client, server, "onRequest"],
      [server, client, "onReply"],
    ] as const) {
      from.on("data", (chunk: Buffer) => {
        hooks[hook]?.(chunk, link);
        if (!link.silent && !to.destroyed) to.write(chunk);
      });
      for (const event of ["end", "error"]) from.on(event, () => link.silent || to.end());
    }
  }).listen(0, "127.0.0.1");
  await once(listener, "listening");
  onTestFinished(() => {
    for (const link of links) link.cut();
    listener.close();
  });
  return Object.assign(hooks, { links, url: withPort(url, (listener.address() as AddressInfo).port) });
}
