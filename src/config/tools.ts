import type { Expression } from "../base/expression/expression.ts";
import { dependenceOn } from "../base/expression/flow.ts";
import { checkId } from "../base/id.ts";
import type { Path } from "../base/path.ts";
import type { ArgSpec, Rule, ToolSpec } from "../base/spec.ts";
import type { RuleInput } from "../policy/engine.ts";
import { checkProse, compileComparison } from "./comparison.ts";
import { compileFacts } from "./facts.ts";
import type { AgentInput, ToolInput } from "./input.ts";
import type { Place } from "./place.ts";
import {
  conditionAt,
  expressionAt,
  FAILED_VARIABLES,
  pathsAt,
  redactionsAt,
  type ToolSignature,
} from "./references.ts";
import { checkNames, listedTools, sortedSet } from "./values.ts";

/** A rule and the tools that it names. With none, it covers all. */
export interface ScopedRule extends Rule {
  readonly tools?: readonly string[];
}

/** An agent's tools, with what they share still apart, as the digests need it. */
export interface Toolset {
  readonly tools: ReadonlyMap<string, ToolSpec>;
  readonly rules: readonly ScopedRule[];
  readonly failed?: Expression;
}

export function compileTools(agent: AgentInput, place: Place): Toolset {
  const listed = Object.entries(agent.tools ?? {}).map(([name, input]) => ({
    input,
    signature: { name, args: input.args && declaredArgs(input.args) },
    here: place.at("tools", name),
  }));
  const signatures = new Map(listed.map(({ signature }) => [signature.name, signature]));
  const shorthands = listed.flatMap(({ input, signature, here }) => shorthandRules(input, signature, here));
  const taken = shorthands.map((rule) => rule.name);
  checkNames(agent.rules ?? [], "rule", place.at("rules"), taken);
  const named = (agent.rules ?? []).map((rule, index) => compileRule(rule, signatures, place.at("rules", index)));
  const rules = [...shorthands, ...named];
  const inheritors = listed.filter(({ input }) => input.failed === undefined).map(({ signature }) => signature);
  const failed = conditionAt(agent.failed, inheritors, place.at("failed"), FAILED_VARIABLES);
  const tools = listed.map(({ input, signature, here }) => compileTool(input, signature, { rules, failed }, here));
  for (const tool of tools) {
    checkVisible(tool, tools, place.at("tools"));
    checkProse(tool, place.at("tools", tool.name, "compare", "prose"));
  }
  return { tools: new Map(tools.map((tool) => [tool.name, tool])), rules, failed };
}

function declaredArgs(args: NonNullable<ToolInput["args"]>): Map<string, ArgSpec> {
  return new Map(
    Object.entries(args).map(([name, type]) => [
      name,
      { type: type.replace("?", "") as ArgSpec["type"], optional: type.endsWith("?") },
    ]),
  );
}

function shorthandRules(input: ToolInput, tool: ToolSignature, place: Place): ScopedRule[] {
  const allow = conditionAt(input.allow, [tool], place.at("allow"));
  const approve = conditionAt(input.approve, [tool], place.at("approve"));
  const tools = [tool.name];
  const rules: ScopedRule[] = [];
  if (allow) rules.push({ name: `${tool.name}.allow`, action: "deny", when: allow, negated: true, tools });
  if (approve) rules.push({ name: `${tool.name}.approve`, action: "approve", when: approve, tools });
  return rules;
}

function compileRule(input: RuleInput, signatures: ReadonlyMap<string, ToolSignature>, place: Place): ScopedRule {
  const tools = input.tools && listedTools(input.tools, signatures, place.at("tools"));
  const covered = tools?.flatMap((name) => signatures.get(name) ?? []) ?? [...signatures.values()];
  return { name: input.name, action: input.action, when: conditionAt(input.when, covered, place.at("when")), tools };
}

function compileTool(input: ToolInput, tool: ToolSignature, shared: Omit<Toolset, "tools">, place: Place): ToolSpec {
  place.attempt(() => checkId(tool.name, "the name of a tool"));
  checkCompanions(input, place);
  const exposure = compileExposure(input.exposure, tool, place.at("exposure"));
  const redact = redactionsAt(input.redact ?? [], tool, place.at("redact"));
  return {
    ...tool,
    effect: input.effect ?? "write",
    rules: shared.rules.filter((rule) => rule.tools?.includes(tool.name) ?? true),
    target: input.target && pathsAt(input.target, tool, place.at("target")),
    oncePer: input.once_per ?? "case",
    facts: input.facts && compileFacts(input.facts, tool, place.at("facts")),
    summary: compileSummary(input.summary, tool, place.at("summary")),
    exposure,
    failed: conditionAt(input.failed, [tool], place.at("failed"), FAILED_VARIABLES) ?? shared.failed,
    compare: compileComparison(input.compare, tool, place.at("compare")),
    simulate: input.simulate,
    recipient: expressionAt(input.recipient, [tool], place.at("recipient")),
    replyTo: compileReplyTo(input.reply_to, place.at("reply_to")),
    recipients: sortedSet((input.recipients ?? []).map((pattern) => pattern.toLowerCase())),
    redact,
  };
}

/** Reports keys that look like a safeguard, but have no effect unless another key is set. */
function checkCompanions(input: ToolInput, place: Place): void {
  for (const key of ["recipient", "recipients", "reply_to"] as const) {
    if (input[key] === undefined || input.effect === "contact") continue;
    place.at(key).reportKey(`\`${key}\` is checked only on a contact tool`, "add `effect: contact`");
  }
  for (const key of ["recipients", "reply_to"] as const) {
    if (input[key] === undefined || input.recipient !== undefined) continue;
    place.at(key).reportKey(`\`${key}\` needs \`recipient\``, "say who is addressed: `recipient: args.to`");
  }
}

function compileExposure(source: ToolInput["exposure"], tool: ToolSignature, place: Place): Expression | undefined {
  const exposure = expressionAt(source, [tool], place);
  if (exposure?.reads.length !== 0) return exposure;
  const { value } = exposure.evaluate({});
  if (typeof value !== "number" || value < 0) place.report("`exposure` must give a number from 0 up");
  return exposure;
}

function compileSummary(source: string | undefined, tool: ToolSignature, place: Place): Expression | undefined {
  if (source !== undefined && !/["'.(]/.test(source)) {
    place.report("`summary` is an expression, not plain text", `write \`'"Refund %s".format([args.amount])'\``);
  }
  const summary = expressionAt(source, [tool], place);
  if (summary?.reads.length === 0 && typeof summary.evaluate({}).value !== "string") {
    place.report("`summary` must give text");
  }
  return summary;
}

function compileReplyTo(source: string | undefined, place: Place): Expression | undefined {
  const replyTo = expressionAt(source, [], place);
  const [other] = replyTo?.reads.find(([variable]) => variable !== "context") ?? [];
  if (other) {
    place.report(
      `\`reply_to\` may read only \`context\`, and this reads \`${other}\``,
      "the model must not be able to choose it: give the address with the case, as in `context.customer_email`",
    );
  }
  return replyTo;
}

/** An exposure is recorded as it is, so it must not be computed from a redacted value. */
function checkVisible({ name, exposure, facts }: ToolSpec, tools: readonly ToolSpec[], place: Place): void {
  if (!exposure) return;
  const reads = [exposure, ...(facts?.values() ?? [])].flatMap((expression) => expression.reads);
  const readsHistory = reads.some(([variable]) => variable === "history");
  // Every tool's paths also apply to these facts, from their names and from inside each, whoever gives them.
  const insideFacts = reads.filter((path) => path[0] === "facts" && path.length > 2).map((path) => path.slice(0, 2));
  for (const owner of tools) {
    const roots: Path[] = [...(owner.name === name ? [["args"]] : []), ["facts"], ...insideFacts];
    if (readsHistory) roots.push(["latest", owner.name], ["history", "*", "args"], ["history", "*", "result"]);
    for (const path of owner.redact) {
      const [read] = roots.flatMap((root) => dependenceOn(exposure.source, [...root, ...path], facts)?.join(".") ?? []);
      if (!read) continue;
      const whose = owner.name === name ? "" : ` of \`${name}\``;
      const what = read.replace(`latest.${owner.name}`, `latest("${owner.name}", …)`);
      place
        .at(owner.name, "redact")
        .report(
          `\`exposure\`${whose} reads \`${what}\`, so \`${path.join(".")}\` cannot be redacted`,
          "an exposure is recorded: work it out from other arguments, or remove the path from `redact`",
        );
    }
  }
}
