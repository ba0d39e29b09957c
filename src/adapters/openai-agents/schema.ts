import type { FunctionTool } from "@openai/agents-core";
import { isList, isObject, type Json, own } from "../../base/json.ts";
import { withoutComputedDefaults } from "../computed-defaults.ts";
import { objectWith } from "../parsed-shape.ts";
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

function needingDefaults(node: Json): Json {
  if (isList(node)) return node.map(needingDefaults);
  if (!isObject(node)) return node;
  const copy = Object.fromEntries(Object.entries(node).map(([key, child]) => [key, needingDefaults(child)]));
  if (node.type === "array") return { minItems: 1, ...copy };
  if (node.type !== "object" || !isObject(node.properties)) return copy;
  const properties = Object.entries(node.properties);
  return {
    ...copy,
    required: properties.flatMap(([key, child]) => (isObject(child) && "default" in child ? [] : [key])),
  };
}

function withDefaultsFrom(node: Json, value: Json | undefined): Json {
  if (!isObject(node) || value === undefined) return node;
  if ("default" in node) return { ...node, default: value };
  const { anyOf, items, properties } = node;
  if (isList(anyOf)) return { ...node, anyOf: anyOf.map((branch) => withDefaultsFrom(branch, value)) };
  if (items && isList(value)) return { ...node, items: withDefaultsFrom(items, value[0]) };
  if (!isObject(properties) || !isObject(value)) return node;
  const filled = Object.entries(properties).map(([key, child]) => [key, withDefaultsFrom(child, own(value, key))]);
  return { ...node, properties: Object.fromEntries(filled) as Json };
}
