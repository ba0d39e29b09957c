import { isList, isObject, type Json, type JsonObject } from "../base/json.ts";
import type { ArgSpec } from "../base/spec.ts";
import type { DraftTool } from "./draft.ts";

const TYPES = ["string", "number", "integer", "boolean", "array", "object"] as const;

/** Drafts tools from an MCP server's list of them. `readOnlyHint` is only the server's word, so it is only a hint. */
export function schemaTools(tools: ReadonlyMap<string, JsonObject>): DraftTool[] {
  return [...tools].map(([name, { description, inputSchema, annotations }]) => ({
    name,
    description: typeof description === "string" ? description : undefined,
    args: isObject(inputSchema) ? argsOf(inputSchema) : undefined,
    looksReadOnly: isObject(annotations) && annotations.readOnlyHint === true,
  }));
}

/** Declaring `args` blocks every other argument, so they are drafted only from a schema that names them all. */
function argsOf(schema: JsonObject): Map<string, ArgSpec> | undefined {
  const { properties, required } = schema;
  const isOpen = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"].some(
    (key) => schema[key],
  );
  if (!isObject(properties) || isOpen) return undefined;
  return new Map(
    Object.entries(properties).map(([name, property]) => [
      name,
      argOf(property, isList(required) && required.includes(name)),
    ]),
  );
}

function argOf(property: Json, isRequired: boolean): ArgSpec {
  const { anyOf } = isObject(property) ? property : {};
  const types = (isList(anyOf) ? anyOf : [property]).flatMap((branch) => [isObject(branch) && branch.type].flat());
  const [only, ...others] = new Set(types.filter((type) => type !== "null"));
  const type = others.length === 0 ? TYPES.find((known) => known === only) : undefined;
  return { type: type ?? "any", optional: !isRequired || types.includes("null") };
}
