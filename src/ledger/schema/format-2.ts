import { assessmentTables } from "./assessments.ts";
import { chargeTables } from "./charges.ts";
import { claimChanges } from "./claims.ts";
import { importTables } from "./imports.ts";
import type { Syntax } from "./syntax.ts";

export function format2(syntax: Syntax): string[] {
  return [...claimChanges(), ...chargeTables(syntax), ...assessmentTables(syntax), ...importTables(syntax)];
}
