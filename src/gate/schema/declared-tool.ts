import { ShadowgateError } from "../../base/errors.ts";
import { isObject, type Json, toJson } from "../../base/json.ts";
import { parsedShapeOf } from "./parsed-shape.ts";

/** What an agent's code says of one of its tools. The config is checked against it, and `init` drafts from it. */
export interface DeclaredTool {
  readonly name: string;
  readonly description?: string;
  /** The JSON Schema that a model is shown. */
  readonly input?: Json;
  /** A JSON Schema for the arguments as the gate gets them, after any transform. */
  readonly shape?: () => Json;
  /** Its calls never reach the gate, so it can be used only as a read. */
  readonly isUnseen?: boolean;
}

/** A tool of `agent.tool`, whose `schema` is a zod schema or a JSON Schema. */
export function plainTool(name: string, schema: object | undefined): DeclaredTool {
  if (schema === undefined) return { name };
  if (isObject(schema) && ("_zod" in schema || "_def" in schema)) return { name, shape: () => parsedShapeOf(schema) };
  if (!isObject(schema) || !("type" in schema || "anyOf" in schema || "oneOf" in schema || "$ref" in schema)) {
    throw new ShadowgateError("invalid_input", `the \`schema\` of \`${name}\` must be a zod schema or a JSON Schema`);
  }
  return { name, shape: () => toJson(schema, "schema") };
}
