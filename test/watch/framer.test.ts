import { createServer } from "node:http";
import { Duplex } from "node:stream";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Framer, type Piece } from "../../src/watch/relay/framer.ts";

const bytes = (text: string) => Buffer.from(text, "latin1");

function frame(stream: Buffer, cuts: number[] = []) {
  const framer = new Framer();
  const pieces: Piece[] = [];
  const ends = [...cuts.map((cut) => cut % (stream.length + 1)).sort((a, b) => a - b), stream.length];
  for (const [at, end] of ends.entries())
    framer.push(stream.subarray(ends[at - 1] ?? 0, end), (piece) => pieces.push(piece));
  const messages: string[] = [];
  let current = "";
  for (const { head, raw, isBody, isLast } of pieces) {
    if (head) current = `${head.method} ${head.target} `;
    if (isBody) current += raw.toString("latin1");
    if (isLast) messages.push(current);
  }
  const isBroken = pieces.some(({ broken }) => broken);
  return { messages, isBroken, raw: Buffer.concat([...pieces, framer.abandon("")].map(({ raw }) => raw)) };
}

/** The whole requests that Node's own parser finds. */
async function parse(stream: Buffer) {
  const messages: string[] = [];
  const server = createServer({ requireHostHeader: false }, (request) => {
    let body = "";
    request.setEncoding("latin1").on("data", (text) => (body += text));
    request.on("end", () => messages.push(`${request.method} ${request.url} ${body}`));
  });
  let isRejected = false;
  server.on("clientError", () => (isRejected = true));
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  server.emit("connection", socket);
  socket.push(stream);
  await new Promise((resolve) => setImmediate(resolve));
  return { messages, isRejected };
}

const content = fc.oneof(
  fc.string({ minLength: 1 }),
  fc.constantFrom("\r\n\r\n", "0\r\n\r\n", "GET / HTTP/1.1\r\n\r\n", "\xff\x00"),
);
const request = fc
  .record({
    method: fc.constantFrom("POST", "PUT", "DELETE", "GET"),
    header: fc.constantFrom("", "X-A: 1\r\nx-a: 2\r\n", "X-Text: content-length: 5\r\n", "X-Empty:\r\n"),
    parts: fc.array(content, { maxLength: 3 }),
    framing: fc.constantFrom("none", "length", "chunked", "extended"),
  })
  .map(({ method, header, parts, framing }) => {
    const start = `${method} /a?b=1 HTTP/1.1\r\nHost: x\r\n${header}`;
    if (framing === "none") return `${start}\r\n`;
    if (framing === "length") return `${start}content-LENGTH:  ${parts.join("").length}\r\n\r\n${parts.join("")}`;
    const [extension, trailer] = framing === "extended" ? [";a=b", "X-Sum: 1\r\n"] : ["", ""];
    const chunks = parts.map((part) => `${part.length.toString(16)}${extension}\r\n${part}\r\n`);
    return `${start}Transfer-Encoding: chunked\r\n\r\n${chunks.join("")}0\r\n${trailer}\r\n`;
  });
const stream = fc.array(request, { minLength: 1, maxLength: 4 }).map((requests) => bytes(requests.join("")));
const cuts = fc.array(fc.nat(), { maxLength: 12 });
const mutated = fc
  .tuple(
    stream,
    fc.array(fc.tuple(fc.nat(), fc.constantFrom(0, 9, 10, 13, 32, 45, 48, 58, 59, 102, 255)), {
      minLength: 1,
      maxLength: 3,
    }),
  )
  .map(([original, edits]) => {
    const copy = Buffer.from(original);
    for (const [at, byte] of edits) copy[at % copy.length] = byte;
    return copy;
  });

describe("the framer", () => {
  it("finds the requests that Node's parser finds, wherever the stream is cut", async () => {
    const property = fc.asyncProperty(stream, cuts, async (given, at) => {
      expect(frame(given, at)).toMatchObject({ messages: (await parse(given)).messages, isBroken: false });
    });
    await fc.assert(property, { numRuns: 300 });
  });

  it("reads a damaged stream as Node does, or gives up", async () => {
    const property = fc.asyncProperty(mutated, cuts, async (given, at) => {
      const [ours, nodes] = [frame(given, at), await parse(given)];
      const shared = Math.min(ours.messages.length, nodes.messages.length);
      expect(ours.messages.slice(0, shared)).toEqual(nodes.messages.slice(0, shared));
      if (!ours.isBroken && !nodes.isRejected)
        expect(ours.messages.length).toBeGreaterThanOrEqual(nodes.messages.length);
    });
    await fc.assert(property, { numRuns: 1_000 });
  });

  it("neither loses nor adds a byte, whatever it is given", () => {
    const anything = fc.oneof(
      mutated,
      fc.uint8Array().map((array) => Buffer.from(array)),
    );
    fc.assert(
      fc.property(anything, cuts, (given, at) => frame(given, at).raw.equals(given)),
      { numRuns: 2_000 },
    );
  });

  it.each([
    "Content-Length: 1\r\nContent-Length: 2",
    "Content-Length: 1\r\nTransfer-Encoding: chunked",
    "Content-Length: +1",
    "Content-Length : 1",
    "Transfer-Encoding: chunked, gzip",
    "X-A: 1\r\n folded",
    `X-A: ${"a".repeat(140_000)}`,
  ])("gives up on a head that servers could read differently (%#)", (fields) => {
    expect(frame(bytes(`POST / HTTP/1.1\r\n${fields}\r\n\r\nab`))).toMatchObject({ messages: [], isBroken: true });
  });
});
