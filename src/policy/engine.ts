import { ShadowgateError } from "../base/errors.ts";
import { CALL_VARIABLES, compileExpression } from "../base/expression/expression.ts";
import type { Rule, ToolPolicy } from "../base/spec.ts";
import { suggest } from "../base/suggest.ts";
import { checkNameTests, checkSpelling, wholeNames } from "./names.ts";

export interface RuleInput {
  readonly name: string;
  /** `deny` beats `approve` beats `audit`, in whatever order rules were added. */
  readonly action: "deny" | "approve" | "audit";
  /** The tools it covers. By default, all of the agent's. */
  readonly tools?: readonly string[];
  /** A CEL condition over `agent`, `tool`, `args` and `context`. By default, always. */
  readonly when?: string;
}

interface AddedRule {
  readonly rule: Rule;
  readonly tools?: readonly string[];
  /** Every agent and tool that the rule names, in its condition too. */
  readonly named: { readonly agents: readonly string[]; readonly tools: readonly string[] };
}

interface AgentPolicy {
  readonly tools: Map<string, { rules: Rule[] }>;
  readonly rules: AddedRule[];
}

const RULE_KEYS = ["name", "action", "tools", "when"];
const ACTIONS = ["deny", "approve", "audit"];

/**
 * Allow-lists and rules, built in code. Whatever is not listed is blocked.
 *
 * @example
 * const policyEngine = new PolicyEngine();
 * policyEngine.addConstraint("support", ["lookup_order", "issue_refund"]);
 * policyEngine.addRule("support", { name: "cap", action: "deny", tools: ["issue_refund"], when: "args.amount > 300" });
 */
export class PolicyEngine {
  readonly #agents = new Map<string, AgentPolicy>();
  /** The agents that were given an allow-list. */
  readonly #listed = new Set<string>();
  #isChecked = true;

  /** Adds tools to an agent's allow-list. */
  addConstraint(agent: string, tools: readonly string[]): void {
    checkToolList(tools, `the allow-list of \`${agent}\``);
    const policy = this.#policyOf(agent);
    this.#listed.add(agent);
    for (const name of tools) {
      const rules = policy.rules.filter((entry) => covers(entry.tools, name)).map((entry) => entry.rule);
      policy.tools.set(name, { rules });
    }
  }

  /** Adds a rule. One that cannot be compiled throws here, so it can never be silently false. */
  addRule(agent: string, input: RuleInput): void {
    const rule = compileRule(input);
    const policy = this.#policyOf(agent);
    const tools = input.tools && [...input.tools];
    const named = {
      agents: [agent, ...wholeNames(rule, "agent")],
      tools: [...(tools ?? []), ...wholeNames(rule, "tool")],
    };
    policy.rules.push({ rule, tools, named });
    for (const [name, tool] of policy.tools) if (covers(tools, name)) tool.rules.push(rule);
  }

  /**
   * Throws if a rule misspells an agent or a tool. Rules and allow-lists come in any order, so this waits until the
   * engine is used.
   *
   * @internal
   */
  checkNames(): void {
    if (this.#isChecked) return;
    const tools = new Set([...this.#agents.values()].flatMap((policy) => [...policy.tools.keys()]));
    for (const policy of this.#agents.values()) {
      for (const { rule, named } of policy.rules) {
        for (const name of named.agents) checkSpelling(rule, name, this.#listed, this.#listed);
        for (const name of named.tools) checkSpelling(rule, name, tools, policy.tools.keys());
      }
    }
    this.#isChecked = true;
  }

  /** @internal */
  toolPolicy(agent: string, tool: string): ToolPolicy | undefined {
    this.checkNames();
    return this.#agents.get(agent)?.tools.get(tool);
  }

  #policyOf(agent: string): AgentPolicy {
    const policy = this.#agents.get(agent) ?? { tools: new Map(), rules: [] };
    this.#agents.set(agent, policy);
    this.#isChecked = false;
    return policy;
  }
}

function covers(tools: readonly string[] | undefined, name: string): boolean {
  return tools?.includes(name) ?? true;
}

function checkToolList(tools: unknown, what: string): void {
  if (Array.isArray(tools) && tools.every((tool) => typeof tool === "string")) return;
  throw new ShadowgateError("invalid_config", `${what} must be a list of tool names`);
}

function compileRule(input: RuleInput): Rule {
  const { name, action, tools, when } = input;
  const unknown = Object.keys(input).find((key) => !RULE_KEYS.includes(key));
  if (unknown !== undefined) {
    throw new ShadowgateError("invalid_config", `\`${unknown}\` is not a key of a rule`, {
      help: suggest(unknown, RULE_KEYS),
    });
  }
  if (!ACTIONS.includes(action)) {
    throw new ShadowgateError("invalid_config", `\`${action}\` is not the action of a rule`, {
      help: suggest(String(action), ACTIONS),
    });
  }
  if (tools !== undefined) checkToolList(tools, `\`tools\` of rule \`${name}\``);
  if (when !== undefined && typeof when !== "string") {
    throw new ShadowgateError("invalid_config", `\`when\` of rule \`${name}\` must be the text of a CEL condition`);
  }
  if (when === undefined) return { name, action };
  const condition = compileExpression(when, CALL_VARIABLES);
  if (tools) checkNameTests(when, "tool", tools);
  return { name, action, when: condition };
}
