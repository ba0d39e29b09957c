import { canonical } from "../base/digest.ts";
import { isList, isObject, type Json } from "../base/json.ts";

/** JSON Schema keywords whose lists are sets. A server that builds one from a hash set reorders it at each start. */
const SETS = new Set(["required", "enum", "type", "anyOf", "oneOf", "allOf"]);
/** Keywords that hold data and not schemas, so that the order of a list in them is meant. */
const DATA = new Set(["default", "const", "examples"]);
/** Keywords whose keys are names, which may be spelled like any keyword. */
const BY_NAME = new Set(["properties", "patternProperties", "$defs", "definitions"]);

/** The normal form of what a model is told of a tool: its description and its schemas. */
export function definitionForm(definition: Json): Json {
  if (isList(definition)) return definition.map(definitionForm);
  if (!isObject(definition)) return definition;
  return Object.fromEntries(Object.entries(definition).map(([key, value]) => [key, keywordForm(key, value)]));
}

function keywordForm(keyword: string, value: Json): Json {
  if (DATA.has(keyword)) return value;
  if (BY_NAME.has(keyword) && isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([name, schema]) => [name, definitionForm(schema)]));
  }
  if (!SETS.has(keyword) || !isList(value)) return definitionForm(value);
  const members = value.map((member) => canonical(keyword === "enum" ? member : definitionForm(member)));
  return members.sort().map((member) => JSON.parse(member) as Json);
}
