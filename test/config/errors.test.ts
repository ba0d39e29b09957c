import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { scratch } from "../support/scratch.ts";
import { load, refusal, withAgent } from "./support.ts";

const TOOLS = [
  "tools:",
  "  lookup: { effect: read, args: { id: string } }",
  "  deny: {}",
  "  refund:",
  "    args: { id: string, amount: number, lines: array? }",
];
const agent = (...lines) => withAgent(...TOOLS, ...lines);
const tool = (...lines) => agent(...lines.map((line) => `    ${line}`));
const tripwire = (keys) => agent(`tripwires: [{ name: t, ${keys} }]`);
const shadow = (keys) => agent(`criteria: { shadow: { ${keys} } }`);

/** Each config has one problem, which is on line 8. */
function refuses(cases) {
  it.each(cases.map(([text, ...parts]) => [text.trim().split("\n").at(-1).trim(), text, parts]))(
    "%s",
    (_, text, parts) => {
      const message = refusal(text);
      expect(message).toMatch(/^shadowgate\.yaml:8:\d+ {2}[^\n]+(\nhelp: [^\n]+)?$/);
      for (const part of parts) expect(message).toContain(part);
    },
  );
}

it("gives the line, the column, the cause and a suggestion", () => {
  expect(refusal(tool("allow: args.amout > 0"))).toBe(
    "shadowgate.yaml:8:16  `args.amout` is not an argument of `refund`\nhelp: did you mean `args.amount`?",
  );
});

it("reports every problem of a file at once, in the file's order", () => {
  const text = `${agent("ramp: [50]", "live_tools: [refnd]")}  other: { mode: live, lease: 007 }\nledgr: a.db\n`;
  expect(refusal(text).match(/^shadowgate\.yaml:\d+:\d+|^the config.*/gm)).toEqual([
    "shadowgate.yaml:8:5",
    "shadowgate.yaml:9:18",
    "shadowgate.yaml:10:18",
    "shadowgate.yaml:10:31",
    "shadowgate.yaml:11:1",
    "the config has 5 problems",
  ]);
});

it("does not let an unknown key hide the agent's other problems", () => {
  expect(refusal(agent("ramps: [100]", "live_tools: [refnd]"))).toContain("the config has 2 problems");
});

it("shows only the first problems of a file that is wrong throughout", () => {
  const keys = Array.from({ length: 500 }, (_, at) => `key${at}: 1`);
  expect(refusal(withAgent(...keys))).toMatch(/`key19` is not a key.*\n.*\n\nthe config has more than 20 problems$/);
});

it("places a problem in an object by its keys", () => {
  expect(() => loadConfig({ agents: { support: { tools: { refund: { efect: "read" } } } } })).toThrow(
    "config.agents.support.tools.refund.efect  `efect` is not a key of `refund`\nhelp: did you mean `effect`?",
  );
});

describe("a wrong shape", () => {
  refuses([
    [agent("tripwire: []"), "did you mean `tripwires`?"],
    [tool("compare: { ignor: [id] }"), "did you mean `ignore`?"],
    [tool("compare: no"), "must be `false` or a map"],
    [tool("effect: raed"), "did you mean `read`?"],
    [tool("target: id"), "must be a list", "brackets"],
    [tool("allow:"), "but is empty"],
    [agent("  escalate:"), "such as `{}`"],
    [agent("  pay: { args: { sum: float } }"), "`sum` cannot be the text `float`"],
    [agent("  pay: { args: { sum: int } }"), "did you mean `integer`?"],
    [agent("  pay: { args: { sum: int? } }"), "did you mean `integer?`?"],
    [agent("mode: live"), "`shadowgate promote`"],
    [agent("mode: false"), "`shadow`, `off`"],
    [agent("lease: 15"), "must be a duration"],
    [agent("lease: 15 minutes"), "is not a duration"],
    [agent("approval_expiry: 0s"), "no time at all"],
    [agent("rules: [{ name: a }]"), "item 1 of `rules` needs `action`"],
    [agent("rules: [{ name: a, action: deny, tools: [] }]"), "a list of at least 1"],
    [shadow("agreement: 80%"), "write 80% as `0.8`"],
    [shadow("agreement: 99.9"), "write 99.9% as `0.999`"],
    [shadow("riskier: 0.05"), "a whole number"],
    [shadow("cost_per_case: $0.10"), "no quotes, unit or separator"],
    [shadow("rehearsed: yes"), "`true` or `false`"],
  ]);
});

describe("a surprise of YAML", () => {
  refuses([
    [agent("  deny: { effect: read }"), "`deny` is given twice"],
    [tool("simulate: { id: 007 }"), 'write `"007"`'],
    [tool("simulate: { id: 12345678901234567890 }"), "as the number"],
    [tool("simulate: { id: 12e3456 }"), "as the number"],
    [tool("simulate: { sum: 5,000 }"), "a comma ends a value"],
    [agent("  pay: {effect:read}"), "a colon needs a space"],
    [tool("allow: ! has(args.lines)"), "a leading `!`"],
    [tool("allow: !has(args.lines)"), "a leading `!`"],
    [tool("allow: !(args.amount > 3)"), "a leading `!`"],
    [agent("  mail: { effect: contact, recipient: args.to, recipients: [*@example.com] }"), "as an alias"],
    [tool('allow: "a" in args.lines'), "single quotes"],
    [tool("exposure: args.amount > 0 ? args.amount : 0.0"), "single quotes"],
    [tool("allow: args.id == “a”"), "curly quote"],
    [agent("mode:\u00A0off"), "line 8 has a no-break space"],
    [`${agent()}\tmode: off\n`, "indent with spaces"],
    [`${agent()}---\nagents: {}\n`, "a second document"],
  ]);

  it("ends aliases that multiply, or contain themselves", () => {
    const levels = Array.from({ length: 12 }, (_, at) => `l${at + 1}: &l${at + 1} [${`*l${at},`.repeat(9)}]`);
    expect(refusal(["l0: &l0 [a]", ...levels].join("\n"))).toContain("aliases cannot be expanded");
    const merges = Array.from({ length: 12 }, (_, at) => `l${at + 1}: &l${at + 1} { <<: [${`*l${at},`.repeat(9)}] }`);
    expect(refusal(["l0: &l0 { a: 1 }", ...merges].join("\n"))).toContain("aliases cannot be expanded");
    expect(refusal("agents: &self { a: *self }")).toContain("nested more than 64 levels");
  });
});

describe("a name that refers to nothing", () => {
  refuses([
    [tool("target: [idd]"), "did you mean `id`?"],
    [tool("compare: { ignore: [note] }"), "`note` is not an argument"],
    [tool("compare: { tolerance: { id: 1 } }"), "is of type string"],
    [tool("compare: { unordered: [amount] }"), "is of type number"],
    [tool("compare: { ignore: [lines.sku] }"), "write `lines.*.sku`"],
    [tool("redact: [card]"), "write `result.card`"],
    [tool("exposure: args.amount.value"), "so it has no `value`"],
    [agent("  pay: { target: [args.id] }"), "write `id`"],
    [agent('  pay: { target: ["lines[0]"] }'), "is not a path"],
    [tool("allow: result.ok"), "`result` is not a variable here"],
    [agent("live_tools: [refnd]"), "did you mean `refund`?"],
    [agent("rules: [{ name: a, action: deny, tools: [refnd] }]"), "did you mean `refund`?"],
    [agent("rules: [{ name: a, action: deny, when: args.amount > 1 }]"), "of `lookup`", "name the `tools`"],
    [agent("release: { files: [gone.md] }"), "`gone.md` cannot be read"],
    [agent("release: { file: prompt.md }"), "did you mean `files`?"],
    [agent("notify: { url_env: NO_SUCH_VARIABLE }"), "which is not set"],
  ]);

  it.each(['tool == "refund" && args.amount > 1', "has(args.amount) && args.amount > 1"])("is not %s", (when) => {
    const { tools } = load(agent(`rules: [{ name: a, action: deny, when: '${when}' }]`)).agents.get("support");
    expect(tools.get("lookup").rules).toHaveLength(1);
  });
});

describe("a setting that cannot work", () => {
  refuses([
    [tool("recipient: args.id"), "add `effect: contact`"],
    [agent("  mail: { effect: contact, recipients: [a@example.com] }"), "needs `recipient`"],
    [tool("exposure: -1"), "from 0 up"],
    [tool(`approve: '"args.amount > 1"'`), "not a condition"],
    [agent("rules: [{ name: a, action: deny }, { name: a, action: audit }]"), "already a rule named `a`"],
    [agent("tripwires: [{ name: a, refuted: 1 }, { name: a, refuted: 2 }]"), "already a tripwire"],
    [agent("ramp: [0.15, 0.5, 1]"), "must end in 100"],
    [agent("ramp: [50, 50, 100]"), "must rise"],
    [agent("ramp: [0, 100]"), "must rise"],
    [agent("ramp: [0.125, 100]"), "more than 2 decimals"],
    [agent("  pay: { exposure: args.sum, redact: [sum] }"), "cannot be redacted"],
    [shadow("refuted: 0"), "move it under `canary`"],
    [agent("criteria: { canary: { different: 0 } }"), "move it under `shadow`"],
    [shadow("riskier_rate: 0.01"), "needs `confidence`"],
    [shadow("agreement: 1, confidence: 0.95"), "no number of cases"],
    [shadow("agreement: 0.9, confidence: 0.05"), "at least 0.5"],
    [tripwire("tools: [refund]"), "exactly one kind"],
    [tripwire("tools: [refund], refuted: 1, total: 5, per: 1h"), "exactly one kind"],
    [tripwire("tools: [refund], window: 8"), "needs `above`"],
    [tripwire("false_alarm_every: 100"), "needs `tools`"],
    [tripwire("tools: [refund], total: 5, per: 1h"), "no valid `exposure`"],
    [tripwire("tools: [lookup], refuted: 1"), "do not count reads"],
    [tripwire("tools: [refund], window: 8, above: 1"), "can never trip"],
    [tripwire("tools: [refund], window: 8, above: 0.1"), "must always trip"],
    [tripwire("tools: [refund], among: [refund], false_alarm_every: 100"), "always 100%"],
    [tripwire("among: [deny], refuted: 1"), "`among` goes only with"],
    [agent("notify: hooks.example.com"), "not an http or https URL"],
    [agent("notify: { secret_env: SECRET }"), "either `url` or `url_env`"],
    [`${agent()}  a/b: {}\n`, "cannot hold `/` or `:`"],
    [`${agent()}ledger: mysql://db.test/ledger\n`, "not a kind of ledger"],
    [`${agent()}ledger: \${DATABASE_URL}\n`, "not expanded"],
    [`${agent()}ledger: ~/ledger.db\n`, "not expanded"],
  ]);
});

describe("a file that is no config", () => {
  it.each([
    ["", "the config must be a map, but is empty"],
    ["ledger: a.db", "the config needs `agents`"],
    ["agents: {}", "lists no agent"],
    [Buffer.from("\uFEFFagents: {}", "utf16le"), "not UTF-8"],
    [`#${"a".repeat(1_000_000)}`, "larger than 1000000 bytes"],
    [`agents: ${"[".repeat(20_000)}`, "not valid YAML"],
  ])("is refused by its cause (%#)", (text, cause) => {
    expect(refusal(text)).toContain(cause);
  });

  it("points to `init` when it is missing", () => {
    expect(() => loadConfig(join(scratch(), "shadowgate.yaml"))).toThrow("shadowgate init");
  });
});

it.each([
  `${agent()}ledger: mysql://app:hunter2@db.test/a\n`,
  `${agent()}ledger: "postgres://app:hunter2@db.test/a\n`,
  agent("notify: hooks.example.com/hunter2"),
  agent("notify: { url: 'https://a.test', secret_env: hunter2-secret }"),
])("never quotes what may be a credential (%#)", (text) => {
  expect(refusal(text)).not.toContain("hunter2");
});

it("refuses a version that YAML would read as another", () => {
  for (const field of ["prompt: 1.10", "version: 0.20"]) {
    expect(refusal(withAgent(`release: { ${field} }`))).toContain("for a version");
  }
  expect(load(withAgent('release: { prompt: "1.10", version: 1.0, temperature: 0.70 }')).agents.size).toBe(1);
});
