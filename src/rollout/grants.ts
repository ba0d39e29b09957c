import type { AgentSpec } from "../base/spec.ts";
import type { Control } from "./control.ts";

/** Tools that a deployment would run for real, and that no owner has ever signed for. */
export function unsignedTools({ liveTools, tools }: AgentSpec, { everGranted, notRead }: Control): string[] {
  const acts = (tool: string): boolean => tools.get(tool)?.effect !== "read" || notRead.has(tool);
  return liveTools.filter((tool) => acts(tool) && !everGranted.has(tool));
}
