import type { Limit, ToolSpec } from "../base/spec.ts";
import type { LimitInput } from "./input.ts";
import type { Place } from "./place.ts";
import { expressionAt } from "./references.ts";
import { checkNames, listedTools, positiveDuration } from "./values.ts";

type Tools = ReadonlyMap<string, ToolSpec>;

export function compileLimits(inputs: readonly LimitInput[], tools: Tools, place: Place): Limit[] {
  checkNames(inputs, "limit", place);
  return inputs.map((input, index) => compileLimit(input, tools, place.at(index)));
}

function compileLimit(input: LimitInput, listed: Tools, place: Place): Limit {
  const { name, total, count } = input;
  if (total === undefined && count === undefined) {
    place.report(
      `the limit \`${name}\` has no ceiling`,
      "add `total`, the most exposure, or `count`, the most actions",
    );
  } else if (total !== undefined && count !== undefined) {
    place.at("count").reportKey("a limit has `total` or `count`, not both", "make it two limits");
  }
  const tools = listedTools(input.tools, listed, place.at("tools"));
  for (const [index, each] of input.tools.entries()) checkTool(listed.get(each), input, place.at("tools", index));
  const covered = tools.flatMap((each) => listed.get(each) ?? []);
  return {
    name,
    tools,
    by: expressionAt(input.by, covered, place.at("by")),
    measure: total === undefined ? "count" : "total",
    most: total ?? count ?? 0,
    per: positiveDuration(input.per, place.at("per")),
    whenOver: input.then ?? "deny",
  };
}

function checkTool(tool: ToolSpec | undefined, { total }: LimitInput, place: Place): void {
  if (tool?.effect === "read") {
    place.report(`\`${tool.name}\` is a read, and a limit counts only what acts`, "remove it from the limit");
  } else if (tool && total !== undefined && !tool.exposure) {
    place.report(
      `\`total\` adds up exposure, and \`${tool.name}\` has none`,
      "give the tool an `exposure`, or use `count`",
    );
  }
}
