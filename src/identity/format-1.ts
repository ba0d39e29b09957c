import { digest } from "../base/digest.ts";
import type { Json } from "../base/json.ts";
import { type Path, valuesAt } from "../base/path.ts";
import type { ToolSpec } from "../base/spec.ts";

// Format 1 ledgers know calls and targets by these digests. Their claims and approvals stay in force, so neither may change.

export function isFormat1Key(key: string): boolean {
  return key.length === 64;
}

export function format1CallKey(name: string, args: Json): string {
  return digest([name, args]);
}

export function format1RepeatKey(name: string, tool: ToolSpec | undefined, args: Json): string {
  if (!tool?.target) return format1CallKey(name, args);
  const valuesOf = (path: Path): Json[] =>
    valuesAt(args, path).flatMap((value) =>
      value === null ? [] : [typeof value === "number" ? String(value) : value],
    );
  return digest([name, Object.fromEntries(tool.target.map((path) => [path.join("."), valuesOf(path)]))]);
}
