import assert from "node:assert/strict";
import cedar from "@cedar-policy/cedar-wasm/nodejs";
import governance from "@microsoft/agent-governance-sdk";
import { newEnforcer, newModelFromString, StringAdapter } from "casbin";
import { AgentKernel, PolicyEngine } from "../../dist/index.js";
import { atLeast, interleave, timed } from "../support/measure.mjs";

const PLAIN = Array.from({ length: 15 }, (_, n) => `plain_${n}`);
const CAPS = Array.from({ length: 5 }, (_, n) => [`capped_${n}`, 100 * (n + 1)]);

/** 40% plain, 50% conditional and 10% unlisted, in a fixed shuffle. */
const CALLS = Array.from({ length: 1000 }, (_, index) => {
  const n = (index * 617) % 1000;
  const tool = n < 400 ? PLAIN[n % 15] : n < 900 ? CAPS[n % 5][0] : `unlisted_${n % 7}`;
  return { tool, args: { order_id: `A${n}`, amount: (n * 37) % 600 } };
});

// Each contender gets the policy in the shortest form that it has for it, and gives whether a call is allowed.

function shadowgate() {
  const policyEngine = new PolicyEngine();
  policyEngine.addConstraint("support", [...PLAIN, ...CAPS.map(([tool]) => tool)]);
  for (const [tool, cap] of CAPS)
    policyEngine.addRule("support", { name: tool, action: "deny", tools: [tool], when: `args.amount > ${cap}` });
  const kernel = new AgentKernel({ policyEngine });
  return ({ tool, args }) => kernel.interceptToolExecution("support", tool, args) === null;
}

function microsoft() {
  const conditions = [
    `tool in [${PLAIN.map((tool) => `'${tool}'`).join(", ")}]`,
    ...CAPS.map(([tool, cap]) => `tool == '${tool}' and args.amount <= ${cap}`),
  ];
  const rules = conditions.map((condition, n) => ({ name: `rule-${n}`, condition, ruleAction: "allow" }));
  const engine = new governance.PolicyEngine();
  engine.loadPolicy({ name: "support", agent: "support", default_action: "deny", rules });
  return (call) => engine.evaluatePolicy("support", call).allowed;
}

async function casbin() {
  const model = newModelFromString(`
    [request_definition]
    r = agent, tool, amount
    [policy_definition]
    p = agent, tool, cap
    [policy_effect]
    e = some(where (p.eft == allow))
    [matchers]
    m = r.tool == p.tool && r.agent == p.agent && (p.cap == "none" || r.amount <= p.cap)`);
  const lines = [...CAPS, ...PLAIN.map((tool) => [tool, "none"])].map(([tool, cap]) => `p, support, ${tool}, ${cap}`);
  const enforcer = await newEnforcer(model, new StringAdapter(lines.join("\n")));
  return ({ tool, args }) => enforcer.enforceSync("support", tool, args.amount);
}

function cedarWasm() {
  const permit = (action, condition = "") =>
    `permit(principal == Agent::"support", action ${action}, resource) ${condition};`;
  const policies = [
    permit(`in [${PLAIN.map((tool) => `Action::"${tool}"`).join(", ")}]`),
    ...CAPS.map(([tool, cap]) => permit(`== Action::"${tool}"`, `when { context.amount <= ${cap} }`)),
  ];
  assert.equal(cedar.preparsePolicySet("support", { staticPolicies: policies.join("\n") }).type, "success");
  const request = {
    principal: { type: "Agent", id: "support" },
    resource: { type: "Tools", id: "all" },
    preparsedPolicySetId: "support",
    entities: [],
  };
  return ({ tool, args }) =>
    cedar.statefulIsAuthorized({ ...request, action: { type: "Action", id: tool }, context: args }).response
      .decision === "allow";
}

export default async function kernel() {
  const peers = { "agent-governance-sdk": microsoft(), casbin: await casbin(), "cedar-wasm": cedarWasm() };
  const all = { shadowgate: shadowgate(), ...peers };
  const caps = new Map(CAPS);
  const expected = CALLS.map(({ tool, args }) => PLAIN.includes(tool) || args.amount <= (caps.get(tool) ?? -1));
  for (const [name, decide] of Object.entries(all)) assert.deepEqual(CALLS.map(decide), expected, `${name} disagrees`);

  const contender = ([name, decide]) => {
    const passes = name === "shadowgate" ? 200 : 2;
    const work = () => {
      for (let pass = 0; pass < passes; pass++) assert.ok(CALLS.filter(decide).length > 0);
    };
    return [name, () => timed(passes * CALLS.length, work)];
  };
  const result = await interleave(Object.fromEntries(Object.entries(all).map(contender)), 11);
  const lead = Math.min(...Object.keys(peers).map((peer) => result.ratio(peer, "shadowgate")));
  return [atLeast("kernel decisions a second, over the fastest peer's", lead, 10, result.summary)];
}
