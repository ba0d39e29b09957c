import type { Syntax } from "./syntax.ts";

export function importTables(_syntax: Syntax): string[] {
  return [];
}
