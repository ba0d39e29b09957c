import { digest } from "../base/digest.ts";
import { at } from "../base/errors.ts";
import { isObject, type JsonObject, toJson } from "../base/json.ts";
import type { DecidedAction } from "../base/records.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { RecordedDecision } from "../gate/record/import.ts";
import { DiskMap } from "./disk-map.ts";
import { caseIn, optional, textIn, unreadKeys } from "./fields.ts";
import { plainActions } from "./formats/actions.ts";
import { type Input, invalid, quoted } from "./input.ts";
import { jsonRecords } from "./json-records.ts";
import type { KnownCases } from "./tables/absent.ts";
import { type TableOptions, tableDecisions } from "./tables/table-decisions.ts";

export interface DecisionsInput extends Input, TableOptions {
  /** The source of every decision that does not name its own. */
  readonly source: string;
}

export function isJsonFile(file: string): boolean {
  return /\.(json|jsonl|ndjson)$/i.test(file);
}

/** The decisions in a JSON file or a table. */
export async function* readDecisions(
  input: DecisionsInput,
  spec: AgentSpec,
  known: KnownCases,
): AsyncGenerator<RecordedDecision> {
  if (isJsonFile(input.file)) yield* jsonDecisions(input);
  else for (const decision of await tableDecisions(input, spec, known)) yield { ...decision, source: input.source };
}

async function* jsonDecisions(input: DecisionsInput): AsyncGenerator<RecordedDecision> {
  const warnOfUnread = unreadKeys(["case", "actions", "source"], input.warn);
  const earlier = new DiskMap();
  try {
    for await (const { place, value } of jsonRecords(input)) {
      const decision = at(place, () => ({
        place,
        case: caseIn(value),
        source: optional(textIn, value, "source") ?? input.source,
        actions: decidedActions(value),
      }));
      warnOfUnread(value, place);
      if (!isRepeat(decision, earlier)) yield decision;
    }
  } finally {
    earlier.close();
  }
}

/** One that differs is refused. Were it to replace the first, a file with a line for each action would keep only the last. */
function isRepeat({ place, source, case: id, actions }: RecordedDecision, earlier: DiskMap): boolean {
  const content = digest(actions);
  const first = earlier.add(JSON.stringify([source, id]), content + place);
  if (first === undefined || first.startsWith(content)) return first !== undefined;
  const problem = `case ${quoted(id)} was decided otherwise at ${first.slice(content.length)}`;
  throw invalid(problem, "give each case once, with all its actions in one list", place);
}

function decidedActions(record: JsonObject): DecidedAction[] {
  return plainActions(record).map(({ tool, args }) => {
    if (!isObject(args)) throw invalid(`the \`args\` of ${quoted(tool)} are not an object`);
    return { tool, args: toJson(args, "args") as JsonObject };
  });
}
