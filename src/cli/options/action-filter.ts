import { suggest } from "../../base/suggest.ts";
import type { ActionFilter } from "../../ledger/queries/actions.ts";
import type { Control } from "../../rollout/control.ts";
import { chooseRelease } from "../../rollout/releases.ts";
import { warn } from "../terminal/output.ts";

const TOOL_PART = "tools/";

/**
 * The filter that a command's flags ask for. An unknown tool gets a warning, or else a typo would look like "no such
 * actions".
 */
export function filterOf(control: Control, flags: ActionFilter): ActionFilter {
  const { tool, since, verdict, release } = flags;
  const parts = [...control.releases.values()].flatMap((each) => Object.keys(each.parts));
  const tools = new Set(parts.filter((part) => part.startsWith(TOOL_PART)).map((part) => part.slice(TOOL_PART.length)));
  if (tool !== undefined && tools.size > 0 && !tools.has(tool)) {
    warn(`no release lists the tool \`${tool}\`: ${suggest(tool, tools)}`);
  }
  return { case: flags.case, tool, since, verdict, release: release && chooseRelease(control, release).id };
}
