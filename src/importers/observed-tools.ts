import { asId } from "../base/id.ts";
import { isObject, type Json } from "../base/json.ts";
import type { ArgSpec } from "../base/spec.ts";
import type { RecordedRun } from "../gate/record/recorded-run.ts";
import { argumentProblem } from "../policy/arguments.ts";
import type { DraftTool } from "./draft.ts";
import { looksLikeProse, looksLikeRead, wordCount } from "./hints.ts";

/** Narrowest first. Never `integer`: that every amount so far was whole says nothing of the next. */
const TYPES = ["date", "string", "number", "boolean", "array", "object"] as const;

interface Usage {
  calls: number;
  /** How often each argument had a value, the words in them all, and the types that they all fit. */
  readonly args: Map<
    string,
    { readonly given: number; readonly words: number; readonly types: readonly ArgSpec["type"][] }
  >;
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
    const { given, words, types } = usage.args.get(name) ?? { given: 0, words: 0, types: TYPES };
    const fitting = value === null ? types : types.filter((type) => fits(value, type));
    usage.args.set(name, {
      given: value === null ? given : given + 1,
      words: words + (typeof value === "string" ? wordCount(value) : 0),
      types: fitting,
    });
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
  const prose = [...args]
    .filter(([arg, { given, words, types }]) => types[0] === "string" && looksLikeProse(arg, words / given))
    .map(([arg]) => arg);
  return { name, args: calls > 0 ? new Map(specs) : undefined, looksReadOnly: looksLikeRead(name), prose };
}
