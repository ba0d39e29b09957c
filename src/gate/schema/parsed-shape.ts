import { z } from "zod";
import type { Json } from "../../base/json.ts";

interface Zod3 {
  readonly _def?: { readonly typeName?: string; readonly unknownKeys?: string; readonly catchall?: Zod3 };
  readonly shape?: object;
}

/**
 * A JSON Schema for what a zod schema gives once it has parsed a call. The one that a model is shown will not do: it
 * leaves transforms out, and is closed even where the tool takes any key. What cannot be told is left open.
 */
export function parsedShapeOf(schema: object): Json {
  if ("_zod" in schema) {
    return z.toJSONSchema(schema as z.ZodType, { io: "output", unrepresentable: "any" }) as Json;
  }
  const { _def: definition, shape } = schema as Zod3;
  const isClosed =
    definition?.typeName === "ZodObject" &&
    definition.unknownKeys !== "passthrough" &&
    definition.catchall?._def?.typeName === "ZodNever";
  return isClosed && shape ? objectWith(Object.keys(shape)) : {};
}

/** An object that has only these keys, each with any value. */
export function objectWith(keys: readonly string[]): Json {
  return { type: "object", properties: Object.fromEntries(keys.map((key) => [key, {}])), additionalProperties: false };
}
