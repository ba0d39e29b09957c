import { isList, isObject, type Json, type JsonObject } from "../base/json.ts";
import type { ArgSpec } from "../base/spec.ts";
import type { DeclaredTool } from "../gate/schema/declared-tool.ts";
import type { DraftTool } from "./draft.ts";
import { looksLikeProse, looksLikeRead } from "./hints.ts";

const TYPES = ["string", "number", "integer", "boolean", "array", "object"] as const;

/** With any of these, text has a fixed form. */
const FORMS = ["enum", "const", "format", "pattern"];

/** Drafts tools from an MCP server's list of them. `readOnlyHint` is only the server's word, so it is only a hint. */
export function schemaTools(tools: ReadonlyMap<string, JsonObject>): DraftTool[] {
  return [...tools].map(([name, { description, inputSchema, annotations }]) => {
    const hint = isObject(annotations) ? annotations.readOnlyHint : undefined;
    return {
      name,
      description: typeof description === "string" ? description : undefined,
      looksReadOnly: typeof hint === "boolean" ? hint : looksLikeRead(name),
      ...argumentsIn(inputSchema),
    };
  });
}

/** Drafts the tools that an agent's code has put behind the gate. */
export function declaredTools(tools: Iterable<DeclaredTool>): DraftTool[] {
  return Array.from(tools, ({ name, description, input, shape, isUnseen }) => ({
    name,
    description,
    isUnseen,
    looksReadOnly: looksLikeRead(name),
    ...argumentsIn(typed(shape?.(), input)),
  }));
}

/** Of some schemas, all that can be told is that parsing keeps their keys. The types are then those shown to a model. */
function typed(shape: Json | undefined, input: Json | undefined): Json | undefined {
  if (!isObject(shape) || !isObject(shape.properties) || "required" in shape) return shape;
  const isUntyped = Object.values(shape.properties).every((each) => isObject(each) && Object.keys(each).length === 0);
  return isUntyped ? (input ?? shape) : shape;
}

function argumentsIn(schema: Json | undefined): Pick<DraftTool, "args" | "prose"> {
  if (!isObject(schema)) return {};
  const properties = Object.entries(isObject(schema.properties) ? schema.properties : {});
  const prose = properties.filter(([name, property]) => isFreeText(property) && looksLikeProse(name));
  return { args: argsOf(schema), prose: prose.map(([name]) => name) };
}

function isFreeText(property: Json): boolean {
  const hasForm = branchesOf(property).some((branch) => isObject(branch) && FORMS.some((key) => key in branch));
  return !hasForm && argOf(property, true).type === "string";
}

function branchesOf(property: Json): readonly Json[] {
  return isObject(property) && isList(property.anyOf) ? property.anyOf : [property];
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
  const types = branchesOf(property).flatMap((branch) => [isObject(branch) && branch.type].flat());
  const [only, ...others] = new Set(types.filter((type) => type !== "null"));
  const type = others.length === 0 ? TYPES.find((known) => known === only) : undefined;
  return { type: type ?? "any", optional: !isRequired || types.includes("null") };
}
