import { createHash } from "node:crypto";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { extendRelease, releaseId } from "../../src/config/release.ts";
import { scratch } from "../support/scratch.ts";
import { load, withAgent } from "./support.ts";

const CONFIG = `agents:
  support:
    release: { model: one, files: [prompt.md] }
    failed: has(result.error)
    tools:
      lookup: { effect: read }
      refund:
        args: { order: string, shop: string, amount: number, note: string?, lines: array? }
        allow: args.amount > 0
        approve: args.amount > 300
        target: [order, shop]
        exposure: args.amount
        compare: { ignore: [note], unordered: [lines], tolerance: { amount: 0.01 } }
        simulate: { id: one }
        redact: [note]
      decline: { exposure: 0, once_per: call, failed: result == "no" }
      escalate: { effect: handoff }
      email: { effect: contact, recipient: args.to, recipients: ["*@a.test", "*@b.test"], compare: false }
    rules:
      - { name: cap, action: deny, tools: [refund], when: args.amount > 900 }
      - { name: frozen, action: deny, when: context.frozen }
      - { name: vip, action: approve, tools: [decline, refund], when: context.vip }
      - { name: large, action: audit, tools: [refund], when: args.amount > 100 }
    criteria:
      shadow: { cases: 20, agreement: 0.8, duration: 48h }
      canary: { cases: 15, refuted: 0 }
    ramp: [10, 100]
    lease: 5m
    approval_expiry: 2h
    tripwires:
      - { name: drift, tools: [refund], among: [decline], false_alarm_every: 1000 }
      - { name: rate, tools: [refund], window: 8, above: 0.8 }
      - { name: payout, tools: [refund], total: 5000, per: 24h }
      - { name: wrong, refuted: 1 }
`;

function digestsOf(text, files) {
  const { release, digests } = load(text, files).agents.get("support");
  return { release: releaseId(release), ...digests };
}

function changedBy(text, files) {
  const [before, after] = [digestsOf(CONFIG), digestsOf(text, files)];
  return Object.keys(before).filter((name) => before[name] !== after[name]);
}

function reversed(value) {
  if (Array.isArray(value)) return typeof value[0] === "number" ? value : value.map(reversed).reverse();
  if (typeof value !== "object") return value;
  return Object.fromEntries(reversed(Object.keys(value)).map((key) => [key, reversed(value[key])]));
}

// Deployed sign-offs hold these. If one fails, mend the code: never the vector.
describe("the fixed vectors", () => {
  it("hold for a config that uses every digested key", () => {
    expect(digestsOf(CONFIG)).toEqual({
      release: "4a1ea4213e86caf591aef10b1cc081d2823754d36031cb276d4ea1fbf7359862",
      safeguards: "5f13ea6a441d709c39fcba7ba502b655bec87f460ca173f5e093cdb443d96425",
      criteria: "d35fe71df4f069b8f89ebef96b5b12d9dbe15a0b6e1ec7b88137fc80e95a3f43",
    });
  });

  it("hash versioned, canonical JSON with the defaults left out", () => {
    const sha256 = (text) => createHash("sha256").update(text).digest("hex");
    const tool = sha256('{"allow":"args . amount > 0","version":1}');
    expect(digestsOf(withAgent("tools: { pay: { effect: write, allow: args.amount>0, exposure: 1 } }"))).toEqual({
      release: sha256(`{"parts":{"tools/pay":"${tool}"},"version":1}`),
      safeguards: sha256('{"tools":{"pay":{"exposure":"1"}},"version":1}'),
      criteria: sha256('{"tools":{"pay":{"exposure":"1"}},"version":1}'),
    });
  });
});

const top = (line) => ["    lease:", `    ${line}\n    lease:`];

describe.each([
  [
    ["release"],
    [
      ["model: one", "model: two"],
      ["lookup:", "find:"],
      ["{ effect: read }", "{ effect: read, args: {} }"],
      ["effect: handoff", "effect: write"],
      ["note: string?", "note: string"],
      ["args.amount > 0", "args.amount >= 0"],
      ["> 900", "> 901"],
      ["action: deny, when", "action: deny, tools: [refund], when"],
      ["action: audit", "action: deny"],
    ],
  ],
  [
    ["safeguards"],
    [
      ["> 300", "> 301"],
      ["[decline, refund]", "[refund]"],
      ["action: audit", "action: approve"],
      ["args.to", "args.cc"],
      ["*@b.test", "*@c.test"],
      ["[order, shop]", "[order]"],
      ["once_per: call", "once_per: case"],
      ["[10, 100]", "[20, 100]"],
      ["5m", "6m"],
      ["2h", "3h"],
      ["among: [decline]", "among: [escalate]"],
      ["every: 1000", "every: 2000"],
      ["window: 8", "window: 9"],
      ["above: 0.8", "above: 0.9"],
      ["5000", "5001"],
      ["24h", "25h"],
      ["refuted: 1", "refuted: 2"],
      ["refuted: 1", "refuted: 1, tools: [refund]"],
      ["name: payout", "name: spend"],
    ],
  ],
  [
    ["criteria"],
    [
      ["cases: 20", "cases: 19"],
      ["cases: 20", "cases: 20, riskier: 1"],
      ["cases: 20", "cases: 20, errored: 0"],
      ["cases: 20", "cases: 20, against: policy"],
      ["cases: 15", "cases: 16"],
      ["cases: 15", "cases: 15, riskier: 0"],
      ["ignore: [note]", "ignore: []"],
      ["unordered: [lines]", "unordered: []"],
      ["0.01", "0.02"],
      ["compare: false", "compare: true"],
      ["redact: [note]", "redact: [note, shop]"],
    ],
  ],
  [
    ["safeguards", "criteria"],
    [
      ["exposure: 0", "exposure: 1"],
      ["result.error", "result.fault"],
      ['"no"', '"No"'],
    ],
  ],
  [
    [],
    [
      ["agents:", "ledger: other.db # moved\nagents:"],
      top("mode: off"),
      top("live_tools: [refund]"),
      top("notify: https://a.test/"),
      ["id: one", "id: two"],
      ["> 100", "> 101"],
      ["name: cap", "name: ceiling"],
      ["args.amount > 0", "'args.amount>0 // no free refunds'"],
      ["24h", "1d"],
      ["48h", "2d"],
      ["agreement: 0.8", "agreement: 0.80"],
      ["[prompt.md]", "[./prompt.md, prompt.md]"],
      ["*@b.test", "*@B.test"],
      ["decline: {", "decline: { effect: write, compare: { ignore: [] }, redact: [],"],
      ["escalate: {", "escalate: { once_per: case, allow: true, approve: false, failed: has(result.error),"],
      ["cases: 20", "cases: 20, riskier: 0, blocked: 0, undecided: 0, against: people, rehearsed: false, grace: 0s"],
      ["refuted: 0", "refuted: 0, uncertain: 0"],
      ["window: 8", "window: 8, among: [escalate, decline]"],
      ["refuted: 1", "refuted: 1, tools: [refund, decline, escalate, email]"],
    ],
  ],
])("the digests %j", (digests, edits) => {
  it.each(edits)("are all that change when %j becomes %j", (from, to) => {
    expect(CONFIG).toContain(from);
    expect(changedBy(CONFIG.replace(from, to))).toEqual(digests);
  });
});

describe("no digest changes", () => {
  it("with the order of keys, rules and lists, or as JSON", () => {
    expect(changedBy(stringify(reversed(parse(CONFIG))))).toEqual([]);
    expect(changedBy(JSON.stringify(parse(CONFIG), null, "\t"))).toEqual([]);
  });

  it("with line ends or a byte-order mark", () => {
    expect(changedBy(CONFIG.replaceAll("\n", "\r"))).toEqual([]);
    expect(changedBy(`\uFEFF${CONFIG.replaceAll("\n", "\r\n")}`, { "prompt.md": "\uFEFFBe fair.\r\n" })).toEqual([]);
  });

  it("when an agent's defaults are written out", () => {
    const written = withAgent(
      "ramp: [15, 25, 50, 100]",
      "lease: 900s",
      "approval_expiry: 1d",
      "criteria: {}",
      "rules: []",
    );
    expect(digestsOf(written)).toEqual(digestsOf("agents: { support: {} }"));
  });
});

describe("a release", () => {
  const idOf = (...inputs) => releaseId(inputs.reduce((parts, input) => extendRelease(parts, input, "."), {}));

  it("changes with a file's contents", () => {
    expect(changedBy(CONFIG, { "prompt.md": "Be generous.\n" })).toEqual(["release"]);
  });

  it("counts both the config's and the code's value of one field", () => {
    const pairs = ["ax", "ay", "bx", "xa"].map(([one, other]) => idOf({ model: one }, { model: other }));
    expect(new Set([...pairs, idOf({ model: "a" }), idOf({ model: "x" })]).size).toBe(6);
    expect(idOf({ model: "a" }, { model: "a", prompt: undefined })).toBe(idOf({ model: "a" }));
  });

  it("has a part for each key of a map, and each file by its relative path", () => {
    const dir = scratch({ "prompts/a.md": "A" });
    const input = { tool_definitions: { a: { x: 1 }, b: 2 }, empty: {}, files: [join(dir, "prompts/a.md")] };
    expect(Object.keys(extendRelease({}, input, dir)).sort()).toEqual([
      "empty",
      "files/prompts/a.md",
      "tool_definitions/a",
      "tool_definitions/b",
    ]);
  });

  it("ignores the line ends of a prompt that code read", () => {
    expect(idOf({ prompt: "a\r\nb" })).toBe(idOf({ prompt: "a\nb" }));
  });

  it("refuses what it could not tell apart", () => {
    expect(() => idOf({ prompt: () => "a" })).toThrow("`release.prompt` is a function");
    expect(() => idOf({ files: "prompt.md" })).toThrow("must be a list of paths");
    expect(() => idOf("v2")).toThrow("must be an object");
  });
});
