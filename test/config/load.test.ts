import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { CALL_VARIABLES, compileExpression } from "../../src/base/expression/expression.ts";
import { loadConfig, unlistedAgent } from "../../src/config/load.ts";
import { peekConfig } from "../../src/config/peek.ts";
import { configSchema } from "../../src/config/schema.ts";
import { evaluate } from "../../src/policy/evaluate.ts";
import { airlineData } from "../support/needs.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { configFile, load, refusal, withAgent } from "./support.ts";

const page = (name) => readFileSync(join(ROOT, "docs", name), "utf8");
const blocks = (name, language) =>
  [...page(name).matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, "g"))].map(([, text]) => text);
const support = (...lines) => load(withAgent(...lines)).agents.get("support");

afterEach(() => vi.unstubAllEnvs());

describe("a loaded agent", () => {
  it("has safe defaults", () => {
    const agent = support("tools: { refund: {} }");
    expect(agent).toMatchObject({ mode: "shadow", liveTools: [], ramp: [15, 25, 50, 100], tripwires: [] });
    expect(agent).toMatchObject({ lease: 900_000, approvalExpiry: 86_400_000, notify: undefined });
    expect(agent.tools.get("refund")).toMatchObject({ effect: "write", oncePer: "case", recipients: [], redact: [] });
  });

  it("needs no tools, and is off with none if it is not listed", () => {
    expect(load("agents: { support: {} }").agents.get("support").tools.size).toBe(0);
    expect(unlistedAgent("ghost")).toMatchObject({ name: "ghost", mode: "off", tools: new Map(), liveTools: [] });
  });

  it("is judged by its shorthands and its rules", () => {
    const { tools } = support(
      "tools: { refund: { allow: args.amount > 0, approve: args.amount > 300 }, close: { approve: true } }",
      "rules: [{ name: large, action: audit, tools: [refund], when: args.amount > 100 }]",
    );
    const judge = (tool, amount) =>
      evaluate(tools.get(tool), { agent: "support", tool, args: { amount }, context: {} });
    expect(judge("refund", 0)).toMatchObject({ answer: "deny", rule: "refund.allow" });
    expect(judge("refund", 40)).toMatchObject({ answer: "allow", audits: [] });
    expect(judge("refund", 400)).toMatchObject({ answer: "approve", rule: "refund.approve", audits: ["large"] });
    expect(judge("close", 400)).toMatchObject({ answer: "approve", audits: [] });
  });

  it("gives each tool its own `failed`, or else the agent's", () => {
    const { tools } = support("failed: has(result.error)", "tools: { a: {}, b: { failed: false } }");
    expect([...tools.values()].map(({ failed }) => failed.source)).toEqual(["has(result.error)", "false"]);
  });

  it("redacts a field of the result that is no argument", () => {
    const { tools } = support("tools: { find: { args: { id: string }, redact: [id, result.card] } }");
    expect(tools.get("find").redact).toEqual([["card"], ["id"], ["result", "card"]]);
  });

  it("has tripwires with their defaults filled in", () => {
    const { tripwires } = support(
      "tools: { find: { effect: read }, pay: { exposure: 1 }, pass: { effect: handoff }, mail: { effect: contact } }",
      "tripwires:",
      "  - { name: a, tools: [pay], window: 8, above: 0.8 }",
      "  - { name: b, tools: [mail], among: [pay], false_alarm_every: 1000 }",
      "  - { name: c, tools: [pay], total: 50, per: 1h }",
      "  - { name: d, refuted: 1 }",
    );
    expect(tripwires).toEqual([
      { kind: "window", name: "a", tools: ["pay"], among: ["pass", "pay"], window: 8, above: 0.8 },
      { kind: "drift", name: "b", tools: ["mail"], among: ["mail", "pay"], falseAlarmEvery: 1000 },
      { kind: "total", name: "c", tools: ["pay"], total: 50, per: 3_600_000 },
      { kind: "refuted", name: "d", tools: ["mail", "pass", "pay"], refuted: 1 },
    ]);
  });

  it("has criteria in milliseconds, and a ramp in hundredths", () => {
    const { criteria, ramp } = support("criteria: { shadow: { duration: 7d, grace: 1h } }", "ramp: [0.07, 1.15, 100]");
    expect(criteria).toEqual({ shadow: { duration: 604_800_000, grace: 3_600_000 } });
    expect(ramp).toEqual([0.07, 1.15, 100]);
  });

  it("takes its webhook from the file or a variable", () => {
    vi.stubEnv("HOOK", "https://b.test/");
    expect(support("notify: https://a.test/").notify).toEqual({
      url: "https://a.test/",
      secretEnv: "SHADOWGATE_WEBHOOK_SECRET",
    });
    expect(support("notify: { url_env: HOOK, secret_env: KEY }").notify).toEqual({
      url: "https://b.test/",
      secretEnv: "KEY",
    });
  });
});

describe("YAML", () => {
  it.each(["", "%YAML 1.1\n---\n"])("keeps `off` and a key such as 007 as text, after %j", (directive) => {
    expect(load(`${directive}agents: { 007: { mode: off } }`).agents.get("007").mode).toBe("off");
  });

  it("may share settings by anchors and merges", () => {
    const { tools } = support(
      "tools:",
      "  a: &read { effect: read }",
      "  b: *read",
      "  c: { <<: *read, allow: false }",
    );
    expect([...tools.values()].map(({ effect }) => effect)).toEqual(["read", "read", "read"]);
  });
});

describe.each([
  ["loadConfig", loadConfig],
  ["peekConfig", peekConfig],
])("the ledger, by %s,", (_, read) => {
  const agents = "agents: { support: {} }\n";

  it("is beside the file unless it is a URL", () => {
    const [plain, named] = [configFile(agents), configFile(`${agents}ledger: data/a.db`)];
    expect(read(plain).ledger).toBe(join(dirname(plain), ".shadowgate/ledger.db"));
    expect(read(named).ledger).toBe(join(dirname(named), "data/a.db"));
    expect(read(configFile(`${agents}ledger: postgresql://db.test/a`)).ledger).toBe("postgresql://db.test/a");
  });

  it("is overridden by SHADOWGATE_LEDGER, from the working folder", () => {
    vi.stubEnv("SHADOWGATE_LEDGER", "other.db");
    expect(read(configFile(`${agents}ledger: a.db`)).ledger).toBe(resolve("other.db"));
  });

  it.each(["ledger:", "ledger: [a.db]", "ledger: a.db\nledger: b.db"])("is never guessed from %j", (lines) => {
    expect(() => read(configFile(agents + lines))).toThrow(/shadowgate\.yaml:\d+:\d+ {2}`ledger`/);
  });
});

it("takes an object's paths from the working folder", () => {
  const config = loadConfig({ ledger: "a.db", agents: { support: { release: { files: ["LICENSE"] } } } });
  expect(config).toMatchObject({ dir: process.cwd(), ledger: resolve("a.db") });
  expect(Object.keys(config.agents.get("support").release)).toEqual(["files/LICENSE"]);
});

describe("a peek", () => {
  it("finds what a kill needs in a config that does not load", () => {
    const lines = ["mode: live", "mode: 007", "tools: { a: { allow: !x, recipients: [*@a.test] } }"];
    const text = `${withAgent(...lines, "notify: https://a.test/")}  other: { notify: { url_env: UNSET } }\n  bare:\n`;
    const peek = peekConfig(configFile(text));
    expect(peek.agents).toEqual(["support", "other", "bare"]);
    expect([...peek.agents, "ghost"].map((agent) => peek.notify(agent)?.url)).toEqual([
      "https://a.test/",
      undefined,
      undefined,
      undefined,
    ]);
  });

  it("refuses a file that is missing or is not YAML", () => {
    for (const path of [join(scratch(), "none.yaml"), configFile("agents: {")]) {
      expect(() => peekConfig(path)).toThrow(expect.objectContaining({ code: "invalid_config" }));
    }
  });

  it("loads neither zod nor CEL", () => {
    const hook = `export function resolve(name, context, next) {
      if (/zod|bufbuild/.test(name)) throw new Error("loaded " + name);
      return next(name, context);
    }`;
    const script = (module) => `import { register } from "node:module";
      register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      await import("./dist/config/${module}.js").then(() => console.log("light"), (error) => console.log(error.message));`;
    const run = (module) =>
      execFileSync(process.execPath, ["--input-type=module", "-e", script(module)], { cwd: ROOT, encoding: "utf8" });
    expect(run("peek")).toBe("light\n");
    expect(run("load")).toMatch(/^loaded/);
  });
});

describe("the docs and the schema", () => {
  const schema = z.toJSONSchema(configSchema, { target: "draft-7", io: "input" });

  function properties(node) {
    if (typeof node !== "object" || node === null) return [];
    return [...Object.entries(node.properties ?? {}), ...Object.values(node).flatMap(properties)];
  }

  it("keep schema.json current", async () => {
    await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot("../../schema.json");
  });

  it("describe every key", () => {
    // The keys under `watch` have a page of their own.
    const { watch: _, ...agent } = schema.properties.agents.additionalProperties.properties;
    const keys = properties({ properties: { ledger: schema.properties.ledger, ...agent } });
    expect(keys.length).toBeGreaterThan(60);
    const text = page("config.md");
    expect(keys.filter(([key, { description }]) => !description || !text.includes(`\`${key}\``))).toEqual([]);
  });

  it.each([...blocks("config.md", "yaml"), ...blocks("tripwires.md", "yaml")])("agree on example %#", (example) => {
    const shipped = z.fromJSONSchema(JSON.parse(readFileSync(join(ROOT, "schema.json"), "utf8")));
    expect(load(example).agents.size).toBe(1);
    expect(shipped.safeParse(parse(example)).success).toBe(true);
    expect(shipped.safeParse(parse(example.replace("tools:", "tool:"))).success).toBe(false);
  });

  it("show a real error", () => {
    const [example] = blocks("config.md", "yaml");
    expect(`${refusal(example.replace("args.amount > 0", "args.amout > 0"))}\n`).toBe(blocks("config.md", "text")[0]);
  });

  it("show expressions that hold for a fitting call", () => {
    const [, table] = /\| to say +\| write +\|\n([^]*?)\n\n/.exec(page("config.md"));
    const args = { at: "2030-01-31T09:00:00Z", amount: 40, currency: "EUR", lines: [{ count: 1 }], invoice: "INV-7" };
    const results = [...table.matchAll(/`(.*)`/g)].map(([, source]) =>
      compileExpression(source.replaceAll("\\|", "|"), CALL_VARIABLES).test({ args, context: { limit_cents: 5000 } }),
    );
    expect(results).toEqual(Array.from({ length: 8 }, () => ({ value: true })));
  });
});

const airline = airlineData();

it.skipIf(!airline)("loads the airline config", () => {
  const { tools, criteria } = loadConfig(join(airline, "shadowgate.yaml")).agents.get("airline");
  expect(tools.size).toBe(14);
  expect(tools.get("update_reservation_flights").compare.ignore).toContainEqual(["flights", "*", "origin"]);
  expect(criteria.shadow).toEqual({ cases: 100, agreement: 0.8, riskier: 0 });
});
