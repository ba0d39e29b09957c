import type { Syntax } from "./syntax.ts";

export function assessmentTables(_syntax: Syntax): string[] {
  return [];
}
