import { Document, type Node, Scalar } from "yaml";
import type { ArgSpec } from "../base/spec.ts";
import { clipped } from "../base/text.ts";

/** What is known of a tool before a person has looked at it. */
export interface DraftTool {
  readonly name: string;
  readonly args?: ReadonlyMap<string, ArgSpec>;
  /** A hint for the person. It never changes the drafted `effect`. */
  readonly looksReadOnly?: boolean;
  /** Its calls never reach the gate, so it works only as a `read`. */
  readonly isUnseen?: boolean;
  /** The arguments that seem to be free text. */
  readonly prose?: readonly string[];
  readonly description?: string;
}

const ARGS_ON_ONE_LINE = 4;
const SHADOW_BAR = { cases: 100, agreement: 0.9, riskier: 0 };
const CANARY_BAR = { cases: 20, reviewed: 5 };

const INTRODUCTION = `
 Shadowgate's config. Finish it before recording runs: editing a tool's \`effect\` or \`args\` starts a new
 release, and after editing \`criteria\`, \`compare\`, \`redact\`, \`exposure\` or \`failed\` only new cases count.`;

const RELEASE = `
 What makes one version of the agent. Changing any of it starts over in shadow. For example:
   release: { model: some-model, files: [prompt.md] }`;

const TOOLS = `
 A tool that is not listed is blocked. Give each its \`effect\`:
   read     only looks. It is the one kind that runs in shadow
   write    changes something
   handoff  gives the case to a person
   contact  reaches a customer. If people's records leave such messages out, add \`compare: false\`
 A tool may also have, for example:
   allow: args.amount <= 500       false blocks the call
   approve: args.amount > 300      true needs a person, when live
   target: [order_id]              what it acts on, for spotting repeats
   once_per: call                  it may be repeated, as a reply may
   exposure: args.amount           how much is at stake
   compare: { ignore: [note] }     what may differ from people's decision
   failed: result.startsWith("Error")   a result that means "refused, nothing done"`;

const EXAMPLE_TOOLS = `
 Replace {} with your agent's tools, such as:
   lookup_order: { effect: read }
   issue_refund: { effect: write, args: { order_id: string, amount: number, note: string? } }
   escalate: { effect: handoff }`;

const PROSE = " free text: it may be worded otherwise, and people read a sample";

const CRITERIA = `
 The bars for leaving shadow, and for each step of the canary. Set both before you see any results.`;

const LIVE_TOOLS = `
 What this deployment may run for real, once an owner has also signed for it.`;

/** The text of a starter config. Every tool is a `write`, because one wrongly called a `read` would act in shadow. */
export function draftConfig(agent: string, tools: readonly DraftTool[]): string {
  const document = new Document();
  const flow = (value: unknown): Node => document.createNode(value, { flow: true, aliasDuplicateObjects: false });
  const listed = new Map(tools.map((tool) => [commented(tool.name, oneLine(tool.description)), toolNode(tool, flow)]));
  const settings = new Map<Scalar, unknown>([
    [commented("release", RELEASE), flow({})],
    [commented("tools", tools.length > 0 ? TOOLS : TOOLS + EXAMPLE_TOOLS), tools.length > 0 ? listed : flow({})],
    [commented("criteria", CRITERIA), { shadow: flow(SHADOW_BAR), canary: flow(CANARY_BAR) }],
    [commented("live_tools", LIVE_TOOLS), flow([])],
  ]);
  document.contents = document.createNode({ agents: new Map([[agent, settings]]) });
  document.commentBefore = INTRODUCTION.slice(1);
  return document.toString({ lineWidth: 120 });
}

function toolNode(
  { args, looksReadOnly, isUnseen, prose = [] }: DraftTool,
  flow: (value: unknown) => Node,
): Map<string, unknown> {
  const effect = new Scalar("write");
  if (looksReadOnly) effect.comment = " looks like a read: make it `read` if you are sure that it changes nothing";
  if (isUnseen) effect.comment = " the gate cannot see its calls: make it `read` if it changes nothing, or replace it";
  const node = new Map<string, unknown>([["effect", effect]]);
  const types = [...(args ?? [])].map(([name, { type, optional }]) => [name, optional ? `${type}?` : type] as const);
  if (args) node.set("args", types.length > ARGS_ON_ONE_LINE ? new Map(types) : flow(new Map(types)));
  // A name with any other character might not be a path.
  const paths = looksReadOnly ? [] : prose.filter((name) => /^[\w-]+$/.test(name));
  if (paths.length > 0) node.set("compare", Object.assign(flow({ prose: paths }), { comment: PROSE }));
  return node;
}

function commented(key: string, comment: string | undefined): Scalar {
  return Object.assign(new Scalar(key), { commentBefore: comment?.replace(/^\n/, "") });
}

/** Another program's text, with nothing in it that could end a comment. */
function oneLine(text = ""): string | undefined {
  const line = text.replace(/[\s\p{C}]+/gu, " ").trim();
  return line === "" ? undefined : ` ${clipped(line, 110)}`;
}
