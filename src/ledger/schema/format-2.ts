import { assessmentTables } from "./assessments.ts";
import { claimChanges } from "./claims.ts";
import { importTables } from "./imports.ts";
import type { Syntax } from "./syntax.ts";

export function format2(syntax: Syntax): string[] {
  return [...claimChanges(), ...assessmentTables(syntax), ...importTables(syntax)];
}
