import { z } from "zod";
import { isObject, type Json } from "./json.ts";
import { LIMITS } from "./limits.ts";

// The pieces that the protocol's messages and the API's records are made of.

export function listOf<Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> {
  return z.array(item).readonly();
}

export const Id = z.string().min(1).max(LIMITS.idLength);
export const Time = z.iso.datetime();
export const Mode = z.enum(["shadow", "live"]);
export const Handler = z.enum(["people", "agent"]);
export const Effect = z.enum(["read", "write", "handoff", "contact"]);
export const Origin = z.enum(["overruled", "edited", "redelivered"]);
export const NoInput = z.strictObject({});

/** Whatever was parsed from JSON. It is not walked again. */
export const AnyJson = z.unknown() as z.ZodType<Json>;

/** Passed on untouched: a copy made by zod would lose a key named `__proto__`. */
export const AnyObject = z.custom<object>(isObject, "expected an object").meta({ type: "object" });
