import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { lowerBound, upperBound } from "../../src/base/binomial.ts";
import { canonical, digest } from "../../src/base/digest.ts";
import { formatDuration, parseDuration } from "../../src/base/duration.ts";
import { asId, checkId } from "../../src/base/id.ts";
import { toJson } from "../../src/base/json.ts";
import { changeAt, parsePath, valuesAt } from "../../src/base/path.ts";
import { redactArgs, withoutCredentials } from "../../src/base/redact.ts";

describe("toJson", () => {
  it("copies any JSON value unchanged", () => {
    fc.assert(fc.property(fc.jsonValue(), (value) => canonical(toJson(value, "args")) === canonical(value)));
  });

  it("gives a copy that later changes do not reach", () => {
    const args = { items: [{ amount: 40 }] };
    const copy = toJson(args, "args");
    args.items[0].amount = 4000;
    expect(copy).toEqual({ items: [{ amount: 40 }] });
  });

  it("writes dates as text, drops undefined keys, and keeps a key named __proto__ as data", () => {
    expect(toJson({ at: new Date(0), note: undefined }, "args")).toStrictEqual({ at: "1970-01-01T00:00:00.000Z" });
    expect(Object.keys(toJson(JSON.parse('{"__proto__":{"a":1}}'), "args"))).toEqual(["__proto__"]);
  });

  it.each([
    [NaN, "is NaN"],
    [1n, "is a bigint"],
    [() => 1, "is a function"],
    [new Map(), "is not a plain object"],
    [new Date(NaN), "is an invalid date"],
  ])("refuses what JSON would change, and says where (%#)", (value, problem) => {
    expect(() => toJson({ items: [value] }, "args")).toThrow(`\`args.items.0\` ${problem}`);
  });

  it("refuses what is too large or contains itself", () => {
    const loop = {};
    loop.self = loop;
    expect(() => toJson(loop, "args")).toThrow("nested more than 64 levels");
    expect(() => toJson("a".repeat(1_000_000), "args")).toThrow("larger than 1000000 characters");
  });
});

describe("a path", () => {
  const trip = { flights: [{ date: "a", seat: 1 }, { date: "b" }], note: null };

  it.each([
    ["flights.*.date", ["a", "b"]],
    ["flights.1.date", ["b"]],
    ["flights.*.seat", [1]],
    ["note", [null]],
    ["note.text", []],
    ["flights.length", []],
    ["constructor", []],
  ])("%s reaches %j", (path, values) => {
    expect(valuesAt(trip, parsePath(path))).toEqual(values);
  });

  it("removes or redacts what it reaches, in a copy", () => {
    expect(changeAt(trip, parsePath("flights.*.date"), () => undefined).flights).toEqual([{ seat: 1 }, {}]);
    expect(redactArgs(trip, [parsePath("flights.0.seat"), ["absent"]])).toEqual({
      flights: [{ date: "a", seat: "[redacted]" }, { date: "b" }],
      note: null,
    });
    expect(trip.flights[0]).toEqual({ date: "a", seat: 1 });
  });
});

describe("withoutCredentials", () => {
  it.each([
    "postgres://app:hunter2@db.test/ledger",
    "postgres://app:p@ss:hunter2@db.test/ledger",
    "postgres://db.test/ledger?sslmode=require&password=hunter2",
    "password=hunter2 host=db.test",
    "https://api.test/v1?access_token=hunter2&page=2",
    "Authorization: Bearer hunter2hunter2hunter2",
    "Incorrect API key: sk-hunter2hunter2hunter2",
    `KeyError('sg_${"hunter2".padEnd(43, "x")}')`,
  ])("hides the secret in %s", (text) => {
    expect(withoutCredentials(text)).toContain("[redacted]");
    expect(withoutCredentials(text)).not.toContain("hunter2");
  });

  it.each(["http://127.0.0.1:8080/users/a@b.test", "Basic plan refused", "task-0123456789abcdef0"])(
    "leaves %s alone",
    (text) => expect(withoutCredentials(text)).toBe(text),
  );
});

describe("a binomial bound", () => {
  it("has the exact Clopper-Pearson values", () => {
    expect(lowerBound(17, 20, 0.95)).toBeCloseTo(0.656336195686, 10);
    expect(upperBound(0, 20, 0.95)).toBeCloseTo(0.139108340668, 10);
  });

  it.each([
    [0, 299],
    [1, 473],
    [2, 628],
  ])("with %i seen shows a rate under 0.01 first at %i cases", (seen, cases) => {
    expect(upperBound(seen, cases, 0.95)).toBeLessThan(0.01);
    expect(upperBound(seen, cases - 1, 0.95)).toBeGreaterThan(0.01);
  });

  it("claims nothing without data", () => {
    expect([lowerBound(0, 0, 0.95), lowerBound(0, 9, 0.95)]).toEqual([0, 0]);
    expect([upperBound(0, 0, 0.95), upperBound(9, 9, 0.95)]).toEqual([1, 1]);
  });
});

it("digests equal values alike, whatever their key order", () => {
  expect(digest({ a: 1, b: [2], c: undefined })).toBe(digest({ b: [2], a: 1 }));
  expect(digest({ a: 1 })).not.toBe(digest({ a: "1" }));
});

it("reads and writes durations", () => {
  expect(["24h", "1d", "1.5 s", "250ms"].map(parseDuration)).toEqual([86_400_000, 86_400_000, 1500, 250]);
  for (const text of ["24", "1M", "-1h", "1h30m", ""]) expect(() => parseDuration(text)).toThrow("is not a duration");
  expect([0, 5300, 5_400_000].map(formatDuration)).toEqual(["0ms", "5.3s", "1.5h"]);
});

it("keeps an id exact, and refuses one that cannot be a key", () => {
  expect(checkId(" 007 ", "the case")).toBe(" 007 ");
  for (const id of ["", 7, "a\nb", "a".repeat(257)]) expect(() => checkId(id, "the case")).toThrow("the case");
  expect(checkId(asId(`a\0${"b".repeat(300)}`), "the tool")).toHaveLength(256);
});
