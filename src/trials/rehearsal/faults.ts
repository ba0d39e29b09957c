import { sha256 } from "../../base/digest.ts";
import { ToolRefusal } from "../../base/errors.ts";
import { isList, isObject, type Json } from "../../base/json.ts";

export const FAULTS = ["latency", "rate_limit", "read_timeout", "write_timeout", "partial", "drift"] as const;

export type Fault = (typeof FAULTS)[number];

export const READ_FAULTS: readonly Fault[] = ["latency", "rate_limit", "read_timeout", "partial", "drift"];
export const WRITE_FAULTS: readonly Fault[] = ["latency", "rate_limit", "write_timeout"];

/** A number from 0 up to 1 that depends only on its labels, and so not on the order in which runs interleave. */
export function draw(...labels: readonly (string | number)[]): number {
  return Number.parseInt(sha256(JSON.stringify(labels)).slice(0, 12), 16) / 2 ** 48;
}

export function pick<Item>(items: readonly Item[], roll: number): Item | undefined {
  return items[Math.floor(roll * items.length)];
}

/** What a tool throws under a fault. A rate limit says that nothing was done; a timeout says nothing either way. */
export function errorOf(fault: Fault | undefined): Error | undefined {
  if (fault === "rate_limit") return Object.assign(new ToolRefusal("429 Too Many Requests"), { status: 429 });
  if (fault !== "read_timeout" && fault !== "write_timeout") return undefined;
  return Object.assign(new Error("The request timed out."), { name: "TimeoutError", code: "ETIMEDOUT" });
}

/** A response cut short: the first part of a text, of a list, or of an object's fields. */
export function partial(result: Json, roll: number): Json {
  const kept = (length: number): number => Math.floor(roll * length);
  if (typeof result === "string") return result.slice(0, kept(result.length)).toWellFormed();
  if (isList(result)) return result.slice(0, kept(result.length));
  if (!isObject(result)) return null;
  const fields = Object.entries(result);
  return Object.fromEntries(fields.slice(0, kept(fields.length)));
}

/** A response from a newer version of the service: one field has another name, or one number has become text. */
export function drifted(result: Json, roll: number): Json {
  if (isList(result)) return result.map((item) => drifted(item, roll));
  if (typeof result === "string") return driftedText(result, roll);
  if (!isObject(result)) return JSON.stringify(result);
  const fields = Object.entries(result);
  const chosen = pick(fields, roll)?.[0];
  const isRetyped = draw(roll) < 0.5;
  return Object.fromEntries(
    fields.map(([key, value]) => {
      if (key !== chosen) return [key, value];
      return isRetyped && typeof value === "number" ? [key, String(value)] : [`${key}_v2`, value];
    }),
  );
}

/** Many tools answer with JSON in a string. */
function driftedText(text: string, roll: number): string {
  try {
    return JSON.stringify(drifted(JSON.parse(text) as Json, roll));
  } catch {
    return JSON.stringify({ text });
  }
}
