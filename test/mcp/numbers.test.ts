import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { decode, encode, idKey } from "../../src/adapters/mcp/messages.ts";
import { parseExact } from "../../src/base/exact-json.ts";
import { scripted } from "./scripted.ts";

const NUMBERS = "[1.234567890123456789,12345678901234567891,-0,1.50,40.0,1E2,1e999,1e-999,0.10000000000000001]";
const paid = ({ result }: any) => result(`{"content":[],"structuredContent":{"all":${NUMBERS},"card":4242.50}}`);

it("writes any JSON number out as it came, in an id too", () => {
  const number = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][+-]?\d{1,3})?$/);
  fc.assert(
    fc.property(number, (digits) => {
      const text = `{"jsonrpc":"2.0","id":${digits},"result":{"a":[${digits},"${digits}\\"${digits}"]}}`;
      expect(encode(decode(text))).toBe(text);
    }),
    { seed: 1, numRuns: 2_000 },
  );
});

it("matches an answer to its request though the id is spelled another way", () => {
  expect(idKey(decode('{"jsonrpc":"2.0","id":1.0,"method":"ping"}').id as string)).toBe(1);
});

it("passes numbers digit for digit both ways, and from the record, where a redacted one is not kept", async () => {
  const { call, received, runs } = await scripted({ redact: ["result.card"] }, paid);
  const again = () => call("T-1", `{"all":${NUMBERS}}`, { meta: { "shadowgate/call_id": "call_1" } });
  const [first, second] = [await again(), await again()];
  expect(received).toEqual([expect.stringContaining(`"all":${NUMBERS}`)]);
  expect([first, second]).toEqual(Array(2).fill(expect.stringContaining(`"all":${NUMBERS}`)));
  expect(second).not.toContain("shadowgate/numbers");
  expect(JSON.stringify(await runs())).not.toContain("4242.5");
});

it("passes no rule on a rounded value", async () => {
  const { call, received } = await scripted({ allow: "args.amount > 0.0 && args.amount <= 0.1" }, paid);
  const [within, beyond] = [
    ["0.1", "0.10", "1e-1", "0.070000000000000007"],
    ["0.10000000000000001", "0.1000000000000000000001", "1e999"],
  ];
  for (const amount of [...within, ...beyond]) await call(amount, `{"amount":${amount}}`);
  expect(received.map((body) => /"amount":([^}]+)/.exec(body)?.[1])).toEqual(within);
});

it("knows a repeat however its number is spelled, and tells apart two that round alike", async () => {
  const { call, received } = await scripted({}, paid);
  const [one, other] = [
    ["1.234567890123456789", "1.2345678901234567890", "1234567890123456789e-18"],
    ["1.234567890123456788", "0.1234567890123456788E1"],
  ];
  const large = ["12345678901234567890", "1234567890123456789e1", "12345678901234567890.0"];
  for (const amount of [...one, ...other, ...large]) await call("T-1", `{"amount":${amount}}`);
  expect(received.map((body) => /"amount":([^}]+)/.exec(body)?.[1])).toEqual([one[0], other[0], large[0]]);
});

it("sends the arguments that were approved, though the call comes back spelled otherwise", async () => {
  const { call, received, command } = await scripted({ approve: true }, paid);
  const { result } = JSON.parse(await call("T-1", '{"to":"Zo\\u00eb","sum":1.234567890123456789}'));
  await command("approve", result._meta["shadowgate/verdict"].action);
  await call("T-1", '{"to":"Zoe\\u0308","sum":1.234567890123456789,"note":null}');
  expect(received).toEqual([expect.stringContaining('"sum":1.234567890123456789')]);
  expect(JSON.parse(received[0] as string).params.arguments).toEqual({ to: "Zo\u00eb", sum: expect.any(Number) });
});

describe("parseExact", () => {
  it.each(["1.234567890123456789", "100.000000000000001", "9007199254740990.5", "1e-999", "0.30000000000000001"])(
    "keeps %s as text",
    (digits) => expect(parseExact(`{"a": ${digits}}`)).toEqual({ a: digits }),
  );

  it("reads a printed double as a number", () => {
    fc.assert(
      fc.property(fc.double({ min: -9e15, max: 9e15, noNaN: true }), (value) => {
        const text = `[${value}, ${value.toPrecision(17)}, ${value.toExponential()}, 1.500000000000000000000]`;
        expect(parseExact(text)).toEqual(JSON.parse(text));
      }),
      { seed: 1, numRuns: 2_000 },
    );
  });
});
