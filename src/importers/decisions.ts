import { at } from "../base/errors.ts";
import { isObject, type JsonObject } from "../base/json.ts";
import type { DecidedAction } from "../base/records.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { RecordedDecision } from "../gate/record/import.ts";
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
  let read = 0;
  if (!isJsonFile(input.file)) {
    for (const decision of await tableDecisions(input, spec, known)) {
      yield { source: input.source, ...decision };
      input.progress?.(++read);
    }
    return;
  }
  const warnOfUnread = unreadKeys(["case", "actions", "source"], input.warn);
  for await (const { place, value } of jsonRecords(input)) {
    yield at(place, () => ({
      place,
      case: caseIn(value),
      source: optional(textIn, value, "source") ?? input.source,
      actions: decidedActions(value),
    }));
    warnOfUnread(value, place);
    input.progress?.(++read);
  }
}

function decidedActions(record: JsonObject): DecidedAction[] {
  return plainActions(record).map(({ tool, args, facts }) => {
    if (!isObject(args)) throw invalid(`the \`args\` of ${quoted(tool)} are not an object`);
    return facts ? { tool, args, facts } : { tool, args };
  });
}
