import { afterEach, describe, expect, it, vi } from "vitest";
import { CALL_VARIABLES, compileExpression } from "../../src/base/expression/expression.ts";

const evaluated = (source, at) => compileExpression(source, CALL_VARIABLES).evaluate({ args: { at } });
const FIELDS = "FullYear Month Date DayOfMonth DayOfWeek DayOfYear Hours Minutes Seconds Milliseconds".split(" ");

afterEach(() => vi.unstubAllEnvs());

describe.each(["UTC", "America/New_York", "Australia/Lord_Howe"])("on a host in %s", (host) => {
  it.each([
    ["2029-03-11T02:30:00Z", "", [2029, 2, 11, 10, 0, 69, 2, 30, 0, 0]],
    ["2029-07-01T00:30:00Z", "'UTC'", [2029, 6, 1, 0, 0, 181, 0, 30, 0, 0]],
    ["2029-07-01T04:30:00Z", "'America/New_York'", [2029, 6, 1, 0, 0, 181, 0, 30, 0, 0]],
    ["2029-03-11T06:59:59Z", "'America/New_York'", [2029, 2, 11, 10, 0, 69, 1, 59, 59, 0]],
    ["2029-03-11T07:00:00Z", "'America/New_York'", [2029, 2, 11, 10, 0, 69, 3, 0, 0, 0]],
    ["2029-11-04T06:30:00Z", "'America/New_York'", [2029, 10, 4, 3, 0, 307, 1, 30, 0, 0]],
    ["2028-12-31T23:59:59.9999Z", "", [2028, 11, 31, 30, 0, 365, 23, 59, 59, 999]],
    ["2028-12-31T18:15:00Z", "'Asia/Kathmandu'", [2029, 0, 1, 0, 1, 0, 0, 0, 0, 0]],
    ["2029-03-11T08:00:00+02:00", "'-03:30'", [2029, 2, 11, 10, 0, 69, 2, 30, 0, 0]],
    ["0001-01-01T00:00:00Z", "'+01:00'", [1, 0, 1, 0, 1, 0, 1, 0, 0, 0]],
  ])("%s in (%s) has the fields of that wall clock", (at, zone, value) => {
    vi.stubEnv("TZ", host);
    const source = `[${FIELDS.map((field) => `timestamp(args.at).get${field}(${zone})`).join(", ")}]`;
    expect(evaluated(source, at)).toEqual({ value });
  });
});

it.each([
  "2029-02-30T00:00:00Z",
  "2029-02-29T00:00:00+01:00",
  "2029-01-01T24:00:00Z",
  "2029-01-01T09:00:00",
  "2029-01-01",
])("takes %s for no instant", (at) => expect(evaluated("int(timestamp(args.at))", at).error).toBeTypeOf("string"));

it.each(["Europe/Nowhere", "+25:00", "+01:60", "+01", ""])("takes %j for no zone", (zone) => {
  expect(evaluated("timestamp(0).getHours(args.at)", zone).error).toBeTypeOf("string");
});

it("counts a number in seconds, and fails on one in milliseconds", () => {
  const source = "string(timestamp(int(args.at)))";
  expect(evaluated(source, 1_893_456_000)).toEqual({ value: "2030-01-01T00:00:00Z" });
  expect(evaluated(source, 1_893_456_000_000).error).toContain("out of range");
});
