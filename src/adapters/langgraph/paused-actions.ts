import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Json } from "../../base/json.ts";
import { redactArgs } from "../../base/redact.ts";
import type { Agent } from "../../gate/agent.ts";
import { replacePlaceholders } from "../../identity/redaction.ts";
import { factsOption } from "../declare.ts";
import type { Progress } from "../progress.ts";

type ArgsOf = (state: never) => object | Promise<object>;

/** Each agent's gated nodes, by the name of their tool. */
const NODES = new WeakMap<Agent, Map<string, ArgsOf>>();
const AS_PLANNED = new WeakSet<Progress>();

export function watchNode(agent: Agent, tool: string, argsOf: ArgsOf): void {
  NODES.set(agent, (NODES.get(agent) ?? new Map()).set(tool, argsOf));
}

/** The action that a state holds for a node, if it holds a whole one that the run has not yet made. */
export async function pausedAction(
  agent: Agent,
  { run }: Progress,
  tool: string,
  argsOf: () => object | Promise<object>,
): Promise<object | undefined> {
  try {
    const args = await argsOf();
    if (Object.values(args).some((value) => value === undefined || Number.isNaN(value))) return undefined;
    // In a loop, the state may still hold the action of the last time round.
    const steady = (await steadyPartOf(args, argsOf)) ?? args;
    const paths = agent.tools.get(tool)?.redact ?? [];
    const visible = (value: Json): object => replacePlaceholders(redactArgs(value, paths), () => null) as object;
    const expected = Object.entries(visible(JSON.parse(JSON.stringify(steady)) as Json));
    const isMade = (await run.calls({ tool }))
      .map((action) => visible(action.args ?? {}))
      .some((made) => expected.every(([key, value]) => isDeepStrictEqual(value, Reflect.get(made, key))));
    return isMade ? undefined : args;
  } catch {
    // The graph paused before it had what the action needs.
    return undefined;
  }
}

/** Whether this attempt has made a call to the tool. */
export async function hasCalled({ run }: Progress, tool: string): Promise<boolean> {
  return (await run.calls({ tool })).some(({ attempt }) => attempt === run.channel.opened.attempt);
}

/** Notes that a graph was paused just before a gated node, and went on to it untouched. */
export function noteAsPlanned(progress: Progress): void {
  AS_PLANNED.add(progress);
}

/** In shadow, an action that a graph held when it was resumed, and never reached, may have been routed past. */
export async function notePassedNodes(agent: Agent, progress: Progress, resumedWith: unknown): Promise<void> {
  const { context } = progress.run;
  if (AS_PLANNED.delete(progress) || context.mode !== "shadow") return;
  for (const [tool, argsOf] of NODES.get(agent) ?? []) {
    if (await hasCalled(progress, tool)) continue;
    const args = await pausedAction(agent, progress, tool, () => argsOf(resumedWith as never));
    if (args) await agent.overruled({ tool, args, facts: factsOption(agent, tool) });
  }
}

/** The arguments less those that are computed afresh each time, such as a new id: by these a resumed task is known. */
export async function steadyPartOf(args: object, again: () => object | Promise<object>): Promise<object | undefined> {
  // So that a timestamp differs too.
  await sleep(2);
  const other = await again();
  if (isDeepStrictEqual(args, other)) return undefined;
  return Object.fromEntries(
    Object.entries(args).filter(([key, value]) => isDeepStrictEqual(value, Reflect.get(other, key))),
  );
}
