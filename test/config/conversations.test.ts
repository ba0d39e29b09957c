import { describe, expect, it } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { profileOf } from "../../src/gate/protocol/profile.ts";

const ORDER = 'latest("lookup", {"id": args.id})';
const LIMIT = { name: "cap", tools: ["refund"], count: 3, per: "1d" };
const ASKING = JSON.parse('{ "then": "approve" }');

/** An agent whose tool `refund` has these settings. */
function agentWith(refund, agent = {}, lookup = {}) {
  const tools = { lookup: { effect: "read", args: { id: "string" }, ...lookup }, refund };
  return loadConfig({ agents: { support: { tools, ...agent } } }).agents.get("support");
}

describe("a config is refused", () => {
  it.each([
    [{ facts: { a: "facts.b", b: "facts.a" } }, "`a` reads `b` reads `a`"],
    [{ facts: { a: "size(facts)" } }, "`a` reads `a`"],
    [{ facts: { "a-b": "1" } }, "cannot name a fact"],
    [{ facts: { a: 'latest("lokup", {})' } }, "did you mean `lookup`?"],
    [{ allow: 'latest("lookup", {"ids": 1}).ok' }, "`ids` is not an argument of `lookup`"],
    [{ allow: 'latest("lookup", args).ok' }, "both written out"],
    [{ allow: "latest(args.tool, {}).ok" }, "both written out"],
    [{ allow: 'history.exists(c, c.tool == "lokup")' }, "did you mean `lookup`?"],
    [{ allow: `${ORDER}.total + 1 > 2.0` }, "write `1.0`"],
    [{ failed: "size(history) > 0" }, "`history` is not a variable here"],
    [{ summary: "Refund the order" }, "not plain text"],
    [{ effect: "contact", recipient: "args.to", reply_to: "args.to" }, "may read only `context`"],
    [{ effect: "contact", recipient: "args.to", reply_to: `${ORDER}.email` }, "may read only `context`"],
    [{ effect: "contact", reply_to: "context.email" }, "`reply_to` needs `recipient`"],
    [{ compare: { normalize: { a: "cas" } } }, "did you mean `case`?"],
    [{ compare: { normalize: { a: "args.a" } } }, "`args` is not a variable here"],
    [{ compare: { normalize: { a: '"x"' } } }, "all values would agree"],
    [{ compare: { unordered: [["a"]] } }, "two lists or more"],
    [{ compare: { unordered: ["a", ["a", "b"]] } }, "`a` is in `unordered` twice"],
    [{ compare: { unordered: [["a.x", "b.x"]] } }, "fields of one object"],
    [{ compare: { prose: ["a.b"], ignore: ["a"] } }, "nobody would be asked to read it"],
    [{ target: ["a.id"], compare: { prose: ["a"] } }, "`target` reads `a`, so it cannot be prose"],
    [{ exposure: "args.a", compare: { prose: ["a"] } }, "`exposure` reads `a`"],
    [{ effect: "contact", recipient: "args.to", compare: { prose: ["to"] } }, "`recipient` reads `to`"],
    [{ args: { a: "number" }, compare: { prose: ["a"] } }, "`a` is of type number"],
  ])("for a tool with %j", (refund, message) => {
    expect(() => agentWith(refund)).toThrow(message);
  });

  it.each([
    [{ count: undefined }, "has no ceiling"],
    [{ total: 5 }, "not both"],
    [{ count: undefined, total: 5 }, "`refund` has none"],
    [{ tools: ["lookup"] }, "is a read"],
    [{ tools: ["refnd"] }, "did you mean `refund`?"],
    [{ per: "0s" }, "no time at all"],
    [{ by: 'latest("lokup", {})' }, "did you mean `lookup`?"],
  ])("for a limit with %j", (limit, message) => {
    expect(() => agentWith({}, { limits: [{ ...LIMIT, ...limit }] })).toThrow(message);
  });

  it("if an exposure could depend on a redacted value through a fact", () => {
    const facts = { line: "args.lines[0]", copy: "facts.line", order: ORDER };
    const withExposure = (exposure) => () =>
      agentWith({ facts, exposure, redact: ["lines.*.name"] }, {}, { redact: ["result.salary"] });
    expect(withExposure("size(facts.copy.name)")).toThrow("`exposure` reads `args.lines.0.name`");
    expect(withExposure('size("%s".format([facts]))')).toThrow("cannot be redacted");
    expect(withExposure("facts.order.salary")).toThrow("of `refund` reads `facts.order.salary`");
    expect(withExposure("history[0].result.salary")).toThrow("cannot be redacted");
    expect(withExposure("size(facts.from_code.lines[0].name)")).toThrow("cannot be redacted");
    expect(withExposure("facts.from_code")).not.toThrow();
    expect(withExposure("facts.copy.amount + facts.order.total")).not.toThrow();
  });
});

it("compiles limits, comparisons and `messages`", () => {
  const compare = { unordered: ["c", ["b", "a"]], normalize: { d: ["case", "value.trim()"] }, prose: ["e"] };
  const spec = agentWith({ compare }, { limits: [{ ...LIMIT, ...ASKING }] });
  expect(spec.limits).toEqual([
    { name: "cap", tools: ["refund"], measure: "count", most: 3, per: 86_400_000, whenOver: "approve" },
  ]);
  expect(spec.tools.get("refund").compare).toMatchObject({
    unordered: [["c"]],
    together: [[["a"], ["b"]]],
    normalize: [{ path: ["d"], steps: ["case", { source: "value.trim()" }] }],
    prose: [["e"]],
  });
  expect(profileOf(spec, "ledger").tools.map(({ may_wait }) => may_wait)).toEqual([false, true]);
  const redacting = { redact: ["card"] };
  expect(
    [spec, agentWith(redacting), agentWith(redacting, { messages: true })].map(({ messages }) => messages),
  ).toEqual([true, false, true]);
});

describe("what an edit costs", () => {
  const digestsOf = ({ release, digests }) => ({ release: JSON.stringify(release), ...digests });
  const changed = (...specs) => {
    const [before, after] = specs.map(digestsOf);
    return Object.keys(before).filter((key) => before[key] !== after[key]);
  };

  it.each([
    [{ allow: "facts.b > 0" }, {}, ["release"]],
    [{ approve: "facts.b > 0" }, {}, ["safeguards"]],
    [{ exposure: "facts.b" }, {}, ["safeguards", "criteria"]],
    [{ failed: "result == facts.b" }, {}, ["safeguards", "criteria"]],
    [{}, { limits: [{ ...LIMIT, by: "facts.b" }] }, ["safeguards"]],
    [{ summary: "string(facts.b)", approve: true }, {}, ["safeguards"]],
    [{ summary: "string(facts.b)" }, {}, []],
    [{}, { rules: [{ name: "r", action: "audit", when: "facts.b > 0" }] }, []],
    [{}, {}, ["release"]],
  ])("to a fact behind %j %j: %j", (refund, agent, digests) => {
    const specs = ["args.x", "args.y"].map((a) => agentWith({ ...refund, facts: { b: "facts.a", a } }, agent));
    expect(changed(...specs)).toEqual(digests);
  });

  const contact = { effect: "contact", recipient: "args.to" };
  it.each([
    [contact, { reply_to: "context.email" }, ["safeguards"]],
    [contact, { summary: '"Reply"' }, ["safeguards"]],
    [{}, { summary: '"Refund"' }, []],
    [{}, { compare: { prose: ["a"] } }, ["criteria"]],
    [{ compare: { normalize: { a: "case" } } }, { compare: { normalize: { a: "space" } } }, ["criteria"]],
    [{ compare: { normalize: { a: "case" } } }, { compare: { normalize: { a: ["case"] } } }, []],
    [{ compare: { unordered: ["a", "b"] } }, { compare: { unordered: [["a", "b"]] } }, ["criteria"]],
    [{ compare: { unordered: [["b", "a"]] } }, { compare: { unordered: [["a", "b"]] } }, []],
  ])("to a tool with %j, of %j: %j", (refund, edit, digests) => {
    expect(changed(agentWith(refund), agentWith({ ...refund, ...edit }))).toEqual(digests);
  });

  it.each([
    [{ limits: [{ ...LIMIT, count: 4 }] }, ["safeguards"]],
    [{ limits: [{ ...LIMIT, ...ASKING }] }, ["safeguards"]],
    [{ limits: [{ ...LIMIT, per: "24h" }] }, []],
    [{ criteria: { shadow: { prose_read: "all" } } }, ["criteria"]],
    [{ criteria: { shadow: { prose_read: 20 } } }, []],
    [{ messages: false }, []],
  ])("to the agent, of %j: %j", (edit, digests) => {
    const agent = { limits: [LIMIT], criteria: { shadow: {} } };
    expect(changed(agentWith({}, agent), agentWith({}, { ...agent, ...edit }))).toEqual(digests);
  });
});
