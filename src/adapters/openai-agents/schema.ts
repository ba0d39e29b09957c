import type { FunctionTool } from "@openai/agents-core";
import { isObject, type Json } from "../../base/json.ts";
import { objectWith } from "../../gate/schema/parsed-shape.ts";
import { needingDefaults, withDefaultsFrom, withoutComputedDefaults } from "../computed-defaults.ts";
import { sampleOf } from "../sample.ts";
import { prepareFunctionToolInput } from "./framework.ts";

// A tool keeps its zod schema in a closure. So what that does is learnt by having it parse a sample call.

/** A tool's parameters, as they join the release. */
export function stableParameters(tool: FunctionTool): Json {
  const parameters = tool.parameters as Json;
  const parse = sampleParser(tool);
  return withoutComputedDefaults(parameters, () => withDefaultsFrom(parameters, parse()));
}

/** The shape of the arguments that a tool gets. If parsing adds a name, a transform may add any. */
export function shapeOf(tool: FunctionTool): Json {
  const { properties = {}, additionalProperties } = tool.parameters;
  const parsed = sampleParser(tool)();
  const isClosed = !additionalProperties && isObject(parsed) && Object.keys(parsed).every((key) => key in properties);
  return isClosed ? objectWith(Object.keys(properties)) : {};
}

/** Parses a call that leaves every default to be filled in. It gives nothing if no call that passes could be made. */
function sampleParser(tool: FunctionTool): () => Json | undefined {
  return () => {
    try {
      const sample = sampleOf(needingDefaults(tool.parameters as Json), tool.name);
      const { result } = prepareFunctionToolInput(tool, JSON.stringify(sample)) ?? {};
      return result?.success ? (result.value as Json) : undefined;
    } catch {
      return undefined;
    }
  };
}
