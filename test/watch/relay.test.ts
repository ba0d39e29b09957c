import { once } from "node:events";
import { connect, createServer } from "node:net";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished } from "vitest";
import { freePort } from "../support/postgres.ts";
import { listen, send, serve, until, watching } from "./support/harness.ts";
import { sqlite } from "./support/worlds.ts";

const OK = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const post = (rest: string, target = "/a") => `POST ${target} HTTP/1.1\r\nHost: x\r\n${rest}`;
const EMPTY = "Content-Length: 0\r\n\r\n";
const CHUNKED = "Transfer-Encoding: chunked\r\n\r\n";

/** The turns of a conversation, the client's first, and the status that each write is recorded with. */
const EXCHANGES: Record<string, [string[], (number | null)[]]> = {
  "repeated headers": [
    [post(`X-A: 1\r\nX-B: 2\r\nX-A: 3\r\n${EMPTY}`), `HTTP/1.1 200 OK\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n${EMPTY}`],
    [200],
  ],
  "header case and spacing": [
    [post(`x-LOWER:no-space \r\n${EMPTY}`), "HTTP/1.1 201 OK\r\ncontent-LENGTH:   2\r\n\r\nhi"],
    [201],
  ],
  "reason phrases": [
    [post(EMPTY), `HTTP/1.1 299 Tr\xe8s Bien\r\n${EMPTY}`, post(EMPTY), "HTTP/1.1 204\r\n\r\n"],
    [299, 204],
  ],
  "chunk extensions": [
    [post(`${CHUNKED}2;a="b"\r\n{}\r\n0;c\r\n\r\n`), `HTTP/1.1 200 OK\r\n${CHUNKED}01;x\r\na\r\n0\r\n\r\n`],
    [200],
  ],
  trailers: [
    [post(`${CHUNKED}2\r\n{}\r\n0\r\nX-Sum: 1\r\n\r\n`), `HTTP/1.1 200 OK\r\n${CHUNKED}0\r\nX-Sum: 2\r\n\r\n`],
    [200],
  ],
  "a non-ASCII target": [[post(EMPTY, "/caf\xc3\xa9/\xff"), OK], [200]],
  "a bad chunk size": [[post(`${CHUNKED}zz\r\n{}\r\n`), `HTTP/1.1 400 No\r\n${EMPTY}`], [400]],
  "100-continue": [
    [post("Expect: 100-continue\r\nContent-Length: 2\r\n\r\n"), "HTTP/1.1 100 Go On\r\n\r\n", "{}", OK],
    [200],
  ],
  pipelining: [
    [
      `HEAD / HTTP/1.1\r\n\r\n${post(EMPTY)}GET / HTTP/1.1\r\n\r\n${post(EMPTY)}`,
      `HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 201 A\r\n${EMPTY}${OK}HTTP/1.1 409 B\r\n${EMPTY}`,
    ],
    [201, 409],
  ],
  "an upgrade": [
    [
      "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\n",
      "HTTP/1.1 101 Yes\r\n\r\n\x81\x00",
      "\x00\xffhi",
      "\x01",
      "more",
      "\x02",
    ],
    [null],
  ],
  "a malformed write, and one after it": [
    ["POST /a HTTP/1.1\nHost: x\n\n", OK, post(EMPTY), OK],
    [200, 200],
  ],
  "a malformed reply": [[post(EMPTY), "not HTTP\r\n\r\n"], [null]],
};

async function behind(upstream: string, config = {}) {
  const backend = await sqlite("WAL");
  return { ...(await watching({ ...backend.config, upstream, ...config })), backend };
}

function dial(url: string) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").setEncoding("latin1");
  const client = { socket, got: "" };
  socket.on("data", (text) => (client.got += text));
  onTestFinished(() => void socket.destroy());
  return client;
}

describe("the relay", () => {
  it.each(Object.entries(EXCHANGES))("passes %s unchanged both ways", async (_, [turns, statuses]) => {
    const side = (parity: number, upTo: number) => turns.filter((_, at) => at % 2 === parity && at <= upTo).join("");
    let [received, turn] = ["", 0];
    const upstream = createServer((socket) =>
      socket.setEncoding("latin1").on("data", (text) => {
        received += text;
        if (received.length >= side(0, turn).length) socket.write(turns[turn + 1], "latin1");
      }),
    );
    const watch = await behind(await listen(upstream));
    const client = dial(watch.url);
    for (; turn < turns.length; turn += 2) {
      client.socket.write(turns[turn], "latin1");
      await until(() => client.got.length >= side(1, turn + 1).length);
    }
    expect([received, client.got]).toEqual([side(0, turn), side(1, turn)]);
    expect((await watch.settled()).map(({ status, finding }) => [status, finding])).toEqual(
      statuses.map((status) => [status, "UNCERTAIN"]),
    );
  });

  it("closes the connection to a dead upstream's client, makes up no status, and records the write", async () => {
    const watch = await behind(`http://127.0.0.1:${await freePort()}`);
    const client = dial(watch.url);
    client.socket.write(post(EMPTY));
    await once(client.socket, "close");
    expect(client.got).toBe("");
    expect(await watch.settled()).toMatchObject([{ method: "POST", status: null, finding: "UNCERTAIN" }]);
    expect(watch.warnings).toEqual([expect.stringContaining("the upstream cannot be reached")]);
  });

  it("passes a long reply whole to a client that is slow to read it", async () => {
    const text = Array.from({ length: 2_000_000 }, (_, count) => count).join();
    const watch = await behind(await serve((_, res) => res.end(text)));
    const client = dial(watch.url);
    client.socket.pause().write("GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n");
    await until(() => client.socket.readableLength > 0);
    await once(client.socket.resume(), "end");
    expect(client.got.endsWith(`\r\n\r\n${text}`)).toBe(true);
  });

  it("rewrites Host, and nothing else, when it is declared", async () => {
    const watch = await behind(await serve((req, res) => res.end(req.rawHeaders.join())), { host: "shop.example" });
    const client = dial(watch.url);
    client.socket.write("GET / HTTP/1.1\r\nX-Host: a\r\nhOsT: b\r\n\r\n");
    await until(() => client.got.endsWith("X-Host,a,hOsT,shop.example"));
  });

  const json = '{"ref":"r1","patient":"bob","value":5}';
  it.each([
    ["a form", "ref=r1&patient=bob&value=5", { "content-type": "application/x-www-form-urlencoded" }, /as sent/],
    ["JSON with a byte order mark", `\uFEFF${json}`, {}, /as sent/],
    ["gzip", gzipSync(json), { "content-encoding": "gzip" }, /as sent/],
    ["deflate", deflateSync(json), { "content-encoding": "deflate" }, /as sent/],
    ["brotli", brotliCompressSync(json), { "content-encoding": "br" }, /as sent/],
    [
      "a body that inflates past the limit",
      gzipSync(Buffer.alloc(9 * 2 ** 20)),
      { "content-encoding": "gzip" },
      /larger than 8 MiB/,
    ],
    ["broken JSON", json.slice(0, -1), {}, /neither JSON nor/],
    ["a number that would be rounded", json.replace("5", "9007199254740993"), {}, /more digits/],
    ["deep nesting", "[".repeat(9_999) + "]".repeat(9_999), {}, /nested more than 64/],
  ])("reads %s, or says why not", async (_, body, headers, reason) => {
    const upstream = await serve(async (req, res) => {
      await req.toArray();
      await watch.backend.store.insert(JSON.parse(json));
      res.end();
    });
    const watch = await behind(upstream);
    await send(`${watch.url}/readings`, "POST", body, headers);
    const [{ finding, reasons }] = await watch.settled();
    expect(reasons.join()).toMatch(reason);
    expect(finding).toBe(reason.source === "as sent" ? "CONFIRMED" : "UNCERTAIN");
  });
});
