import type { JsonObject } from "../../base/json.ts";
import type { RecordedCall } from "../../gate/record/recorded-run.ts";
import { objectIn, objectsIn, optional, textIn } from "../fields.ts";
import { invalid, some } from "../input.ts";
import { argumentsOf } from "./steps.ts";

const KEYS = ["tool", "args", "result", "refused", "facts"];

/** The plain form: `actions: [{ tool, args, result?, refused?, facts? }]`. */
export function plainActions(record: JsonObject): RecordedCall[] {
  return objectsIn(record, "actions").map((action) => {
    const tool = textIn(action, "tool");
    const others = Object.keys(action).filter((key) => !KEYS.includes(key));
    // With no `args`, another key most likely holds them.
    if (action.args === undefined && others.length > 0) {
      throw invalid(`an action has ${some(others)} but no \`args\``, 'write { "tool": "…", "args": { … } }');
    }
    const facts = optional(objectIn, action, "facts");
    return {
      tool,
      args: argumentsOf(action.args ?? {}),
      result: action.result,
      refused: action.refused === true,
      facts,
    };
  });
}
