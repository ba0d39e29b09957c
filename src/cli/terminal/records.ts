import { short } from "../../base/digest.ts";
import type { ActionView, SignOffView } from "../../operations/schemas.ts";
import { table } from "./output.ts";

// Records as a terminal shows them.

export function callText({ tool, args }: Pick<ActionView, "tool" | "args">): string {
  return `${tool} ${args === undefined ? "(erased)" : JSON.stringify(args)}`;
}

export function actionLines(actions: readonly ActionView[]): string[] {
  const rows = actions.map((action) => {
    const { id, at, mode, verdict, code, state, undo, audits } = action;
    const notes = [code ?? state, undo && `undo ${undo}`, ...audits.map((rule) => `audit ${rule}`)].filter(Boolean);
    return [id, at, action.case, mode, `${verdict} (${notes.join(", ")})`, callText(action)];
  });
  return table([["id", "at", "case", "mode", "verdict", "call"], ...rows]);
}

export function signOffText({ release, percent, tools, owner, at, expires_at }: SignOffView): string {
  return `release ${short(release)} at ${percent}% for ${tools.join(", ")}, signed by ${owner} at ${at}${expires_at ? `, until ${expires_at}` : ""}`;
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** Says so when a list has filled its `--limit`. */
export function moreLine(shown: number, limit: number): string[] {
  return shown < limit ? [] : [`These are the first ${limit}, and there may be more: raise --limit.`];
}
