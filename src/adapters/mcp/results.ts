import { ShadowgateError } from "../../base/errors.ts";
import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { isHalt } from "../../base/verdict.ts";
import { DEFAULT_SIMULATION } from "../../gate/tool.ts";
import { fits, sampleOf } from "../sample.ts";

/**
 * What a simulated call gives. Clients check `structuredContent` against the tool's output schema, so a tool that has
 * one always gets a value that fits it. A `simulate` with a `content` list is a whole result.
 */
export function simulatedResult(tool: string, simulate: Json | undefined, outputSchema: Json | undefined): JsonObject {
  const whole = isObject(simulate) && isList(simulate.content) ? simulate : undefined;
  if (!outputSchema) return whole ?? textResult(simulate ?? DEFAULT_SIMULATION);
  const given = whole ? whole.structuredContent : typeof simulate === "string" ? undefined : simulate;
  const value = given ?? sampleOf(outputSchema, tool);
  if (fits(value, outputSchema)) return { ...(whole ?? textResult(simulate ?? value)), structuredContent: value };
  throw new ShadowgateError("invalid_config", `the \`simulate\` of \`${tool}\` does not fit the tool's output schema`);
}

/** What the model is told of a call that the gate did not let through. It never says why. */
export function refusalResult({ code, problem }: ShadowgateError): JsonObject {
  const next = isHalt(code)
    ? " Make no more calls for this case."
    : code === "approval_required"
      ? " Nothing has been done yet. Make the same call again once it is approved."
      : "";
  return { ...textResult(problem + next), isError: true };
}

function textResult(value: Json): JsonObject {
  return { content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }] };
}
