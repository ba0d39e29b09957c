import { asId } from "../base/id.ts";
import { isObject, type Json } from "../base/json.ts";
import type { ArgSpec } from "../base/spec.ts";
import type { RecordedRun } from "../gate/record/recorded-run.ts";
import { argumentProblem } from "../policy/arguments.ts";
import type { DraftTool } from "./draft.ts";

const READING_VERB = /^(get|list|search|find|look|lookup|read|fetch|query|describe|view|show|calculate|think)$/i;

/** Narrowest first. Never `integer`: that every amount so far was whole says nothing of the next. */
const TYPES = ["date", "string", "number", "boolean", "array", "object"] as const;

interface Usage {
  calls: number;
  /** How often each argument had a value, and the types that all of its values fit. */
  readonly args: Map<string, { readonly given: number; readonly types: readonly ArgSpec["type"][] }>;
}

/** The tools that recorded runs called, with argument types that admit every one of those calls. */
export async function observedTools(runs: AsyncIterable<RecordedRun>): Promise<DraftTool[]> {
  const usages = new Map<string, Usage>();
  for await (const { calls } of runs) {
    for (const { tool, args } of calls) {
      const usage = usages.get(asId(tool)) ?? { calls: 0, args: new Map() };
      usages.set(asId(tool), usage);
      note(usage, args);
    }
  }
  return [...usages].sort(([a], [b]) => (a < b ? -1 : 1)).map(([name, usage]) => draftOf(name, usage));
}

function note(usage: Usage, args: Json): void {
  if (!isObject(args)) return;
  usage.calls++;
  for (const [name, value] of Object.entries(args)) {
    const { given, types } = usage.args.get(name) ?? { given: 0, types: TYPES };
    const fitting = value === null ? types : types.filter((type) => fits(value, type));
    usage.args.set(name, { given: value === null ? given : given + 1, types: fitting });
  }
}

function fits(value: Json, type: ArgSpec["type"]): boolean {
  return argumentProblem(new Map([["value", { type, optional: false }]]), { value }) === undefined;
}

function draftOf(name: string, { calls, args }: Usage): DraftTool {
  const specs = [...args].map(([arg, { given, types }]): [string, ArgSpec] => [
    arg,
    { type: (given > 0 ? types[0] : undefined) ?? "any", optional: given < calls },
  ]);
  const [verb = ""] = name.split(/[^a-zA-Z]|(?<=[a-z])(?=[A-Z])/);
  return { name, args: calls > 0 ? new Map(specs) : undefined, looksReadOnly: READING_VERB.test(verb) };
}
