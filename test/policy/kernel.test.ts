import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { PolicyEngine } from "../../src/policy/engine.ts";
import { AgentKernel } from "../../src/policy/kernel.ts";
import { ROOT } from "../support/scratch.ts";

const CAP = { name: "cap", action: "deny", tools: ["issue_refund"], when: "args.amount > 300" };
const ASK = { name: "ask", action: "approve", tools: ["issue_refund"], when: "args.amount > 200" };
const MARK = { name: "mark", action: "audit", tools: ["issue_refund"], when: "args.amount > 100" };

function kernelWith(rules, options = {}) {
  const policyEngine = new PolicyEngine();
  policyEngine.addConstraint("support", ["lookup_order", "issue_refund"]);
  for (const rule of rules) policyEngine.addRule("support", rule);
  return new AgentKernel({ policyEngine, ...options });
}

function refund(kernel, amount) {
  return kernel.interceptToolExecution("support", "issue_refund", { amount });
}

describe("the kernel", () => {
  it("gives null for an allowed call", () => {
    expect(refund(kernelWith([CAP]), 300)).toBeNull();
  });

  it.each([
    ["support", "delete_order"],
    ["support", "constructor"],
    ["support", "Issue_Refund"],
    ["billing", "issue_refund"],
  ])("blocks, muted, what is not listed: %s calling %s", (agent, tool) => {
    const verdict = kernelWith([]).interceptToolExecution(agent, tool, {});
    expect(verdict).toMatchObject({ status: "blocked", mute: true, code: "unlisted_tool" });
  });

  it("withholds even reads in shadow mode, and marks what would need approval", () => {
    const kernel = kernelWith([ASK], { shadowMode: true });
    expect(kernel.interceptToolExecution("support", "lookup_order", { order_id: "A17" }).status).toBe("simulated");
    expect(refund(kernel, 250)).toMatchObject({ status: "simulated", needsApproval: true, rule: "ask" });
  });

  it("blocks in shadow mode exactly what it blocks live", () => {
    const [live, shadow] = [false, true].map((shadowMode) => kernelWith([CAP, ASK, MARK], { shadowMode }));
    fc.assert(
      fc.property(fc.oneof(fc.integer({ min: 0, max: 600 }), fc.jsonValue()), (amount) => {
        const verdict = refund(live, amount);
        if (verdict?.status === "blocked") expect(refund(shadow, amount)).toEqual(verdict);
        else expect(refund(shadow, amount).status).toBe("simulated");
      }),
    );
  });

  it("lets deny beat approve beat audit, in any order", () => {
    fc.assert(
      fc.property(fc.shuffledSubarray([CAP, ASK, MARK], { minLength: 3 }), (rules) => {
        const kernel = kernelWith(rules);
        expect(refund(kernel, 150)).toBeNull();
        expect(refund(kernel, 250)).toMatchObject({ status: "pending", rule: "ask", audits: ["mark"] });
        expect(refund(kernel, 350)).toMatchObject({ status: "blocked", rule: "cap", audits: ["mark"] });
      }),
      { numRuns: 30 },
    );
  });

  it("shows every verdict to onVerdict, audit marks included", () => {
    const seen = [];
    const kernel = kernelWith([CAP, MARK], { onVerdict: ({ status, audits }) => seen.push([status, ...audits]) });
    for (const amount of [40, 150, 350]) refund(kernel, amount);
    expect(seen).toEqual([["allowed"], ["allowed", "mark"], ["blocked", "mark"]]);
  });

  it("gives rules the agent, the tool and the context", () => {
    const when = 'agent == "support" && tool == "lookup_order" && context.region != "eu"';
    const kernel = kernelWith([{ name: "region", action: "deny", when }]);
    expect(kernel.interceptToolExecution("support", "lookup_order", {}, { region: "eu" })).toBeNull();
    expect(kernel.interceptToolExecution("support", "lookup_order", {}, { region: "us" }).code).toBe("denied");
    expect(kernel.interceptToolExecution("support", "lookup_order", {}).code).toBe("expression_failed");
  });

  it.each([null, "A17", [1]])("blocks the arguments %j, which are no object", (args) => {
    expect(kernelWith([]).interceptToolExecution("support", "lookup_order", args).code).toBe("invalid_args");
  });

  it("blocks, and does not throw, when a rule meets arguments that contain themselves", () => {
    const args = { items: [] };
    args.items.push(args);
    const kernel = kernelWith([{ name: "many", action: "deny", when: "size(args.items) > 5" }]);
    expect(kernel.interceptToolExecution("support", "issue_refund", args).code).toBe("expression_failed");
  });

  it("does what docs/kernel.md shows", () => {
    const [, example] = /```ts\nimport .*\n([^]*?)```/.exec(readFileSync(join(ROOT, "docs/kernel.md"), "utf8"));
    const shown = [];
    const code = example.replace(/^(kernel\..*); \/\/ (.*)$/gm, "shown.push([$1, $2]);");
    // oxlint-disable-next-line typescript/no-implied-eval -- the page's own example is what is under test
    new Function("AgentKernel", "PolicyEngine", "shown", code.replaceAll(", …", ""))(AgentKernel, PolicyEngine, shown);
    expect(shown).toHaveLength(3);
    for (const [actual, expected] of shown) expect({ verdict: actual }).toMatchObject({ verdict: expected });
  });
});

describe("the policy engine", () => {
  it("applies a rule to tools that are listed after it", () => {
    const policyEngine = new PolicyEngine();
    policyEngine.addRule("support", CAP);
    policyEngine.addConstraint("support", ["issue_refund"]);
    policyEngine.addConstraint("support", ["issue_refund", "lookup_order"]);
    expect(refund(new AgentKernel({ policyEngine }), 350).code).toBe("denied");
  });

  it.each([
    [{ ...CAP, when: "args.amount >" }, "is not valid CEL"],
    [{ ...CAP, when: "arg.amount > 1" }, "did you mean `args`?"],
    [{ ...CAP, when: () => true }, "must be the text of a CEL condition"],
    [{ ...CAP, action: "block" }, "`block` is not the action of a rule"],
    [{ ...CAP, tools: "issue_refund" }, "must be a list of tool names"],
    [{ name: "cap", action: "deny", wehn: "true" }, "did you mean `when`?"],
  ])("refuses a rule that could never work: %j", (rule, message) => {
    expect(() => new PolicyEngine().addRule("support", rule)).toThrow(message);
  });
});

describe("a name in a rule of the kernel", () => {
  const deny = (more) => ({ name: "stop", action: "deny", ...more });

  it.each(['tool == "lookup_order"', 'tool.startsWith("lookup")'])("must fit the rule's own tools: %s", (when) => {
    expect(() => new PolicyEngine().addRule("support", { ...CAP, when })).toThrow("no tool that this expression");
  });

  it.each([
    [{ tools: ["issue_refnud"] }, "issue_refund"],
    [{ when: 'tool in ["lookup_order", "Issue_Refund"]' }, "issue_refund"],
    [{ when: '"suport" == agent' }, "support"],
  ])("is refused when it is misspelt: %j", (rule, meant) => {
    expect(() => kernelWith([deny(rule)])).toThrow(`did you mean \`${meant}\`?`);
  });

  it("stops every call once a misspelt rule is added to a kernel in use", () => {
    const policyEngine = new PolicyEngine();
    const kernel = new AgentKernel({ policyEngine });
    policyEngine.addConstraint("support", ["issue_refund"]);
    policyEngine.addRule("suport", CAP);
    for (const amount of [40, 350]) expect(() => refund(kernel, amount)).toThrow("did you mean `support`?");
  });

  it("may be that of a tool that is yet to be listed", () => {
    expect(refund(kernelWith([deny({ when: 'tool == "delete_order"' })]), 40)).toBeNull();
  });
});
