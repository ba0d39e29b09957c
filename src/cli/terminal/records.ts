import { short } from "../../base/digest.ts";
import { clipped } from "../../base/text.ts";
import { outlineOf } from "../../base/transcript.ts";
import type { ActionView, SignOffView } from "../../operations/schemas.ts";
import { table } from "./output.ts";

// Records as a terminal shows them.

/** The characters of a call's facts in a list of calls. */
export const FACTS_LENGTH = 480;

/** The arguments always follow the summary, since they are what is sent. */
export function callText({ summary, tool, args }: Pick<ActionView, "summary" | "tool" | "args">): string {
  return `${summary === undefined ? "" : `${summary} · `}${tool} ${args === undefined ? "(erased)" : JSON.stringify(args)}`;
}

/** What a call was judged on, beside its arguments. */
export function groundLines(
  { exposure, facts }: Pick<ActionView, "exposure" | "facts">,
  length = Number.POSITIVE_INFINITY,
): string[] {
  const fields = outlineOf(facts).map(([path, value]) => `${path}=${JSON.stringify(value)}`);
  return [
    ...(exposure ? [`exposure: ${exposure}`] : []),
    ...(fields.length > 0 ? [`facts: ${clipped(fields.join(" "), length)}`] : []),
  ];
}

/** A table with one row for each call, and under each row what the call was judged on. */
export function callTable(
  head: readonly string[],
  calls: readonly ActionView[],
  cellsOf: (call: ActionView) => string[],
): string[] {
  const [heading = "", ...rows] = table([
    [...head, "call"],
    ...calls.map((call) => [...cellsOf(call), callText(call)]),
  ]);
  return [heading, ...calls.flatMap((call, at) => [rows[at] ?? "", ...indented(groundLines(call, FACTS_LENGTH))])];
}

export function actionLines(actions: readonly ActionView[]): string[] {
  return callTable(["id", "at", "case", "mode", "verdict"], actions, (action) => {
    const { id, at, mode, verdict, code, state, undo, audits } = action;
    const notes = [code ?? state, undo && `undo ${undo}`, ...audits.map((rule) => `audit ${rule}`)].filter(Boolean);
    return [id, at, action.case, mode, `${verdict} (${notes.join(", ")})`];
  });
}

export function signOffText({ release, percent, tools, unattended = [], owner, at, expires_at }: SignOffView): string {
  const granted = tools.map((tool) => (unattended.includes(tool) ? `${tool} (unattended)` : tool));
  return `release ${short(release)} at ${percent}% for ${granted.join(", ")}, signed by ${owner} at ${at}${expires_at ? `, until ${expires_at}` : ""}`;
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** Says so when a list has filled its `--limit`. */
export function moreLine(shown: number, limit: number): string[] {
  return shown < limit ? [] : [`These are the first ${limit}, and there may be more: raise --limit.`];
}
