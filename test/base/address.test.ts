import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { listenAt, parseAddress, parseLoopback } from "../../src/base/address.ts";

it.each([
  ["3000", "127.0.0.1"],
  [" 127.0.0.2:3000 ", "127.0.0.2"],
  ["LOCALHOST:3000", "LOCALHOST"],
  ["[::1]:3000", "[::1]"],
])("reads %j as a port on loopback", (text, host) => {
  expect(parseLoopback(text)).toEqual({ host, port: 3000 });
});

it.each(["", "localhost", "65536", "http://127.0.0.1:3000", "::1:3000"])("refuses %j as an address", (text) => {
  expect(() => parseAddress(text)).toThrow("is not an address to listen on");
});

it.each(["0.0.0.0:1", "[::]:1", "127.0.0.1.example:1", "127.0.0.256:1"])("does not take %j for loopback", (text) => {
  expect(parseAddress(text).port).toBe(1);
  expect(() => parseLoopback(text)).toThrow("is not a loopback address");
});

it("gives the port that was picked, and names one that is taken", async () => {
  const first = createServer();
  onTestFinished(() => void first.close());
  const { host } = new URL(await listenAt(first, parseAddress("0")));
  await expect(listenAt(createServer(), parseAddress(host))).rejects.toThrow(`cannot listen on ${host}`);
});
