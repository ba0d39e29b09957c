import { ShadowgateError } from "../base/errors.ts";
import type { Expression } from "../base/expression/expression.ts";
import { isList, isObject, type Json, type JsonObject, own } from "../base/json.ts";
import type { Path } from "../base/path.ts";
import type { ToolSpec } from "../base/spec.ts";
import { closest, suggest } from "../base/suggest.ts";

/** Where a path leaves a schema, and the steps that it could have taken there. */
interface Miss {
  readonly depth: number;
  readonly choices: readonly string[];
}

const SCALARS: readonly Json[] = ["string", "number", "integer", "boolean", "null"];
const ITEM = /^(\*|\d+)$/;

/**
 * Throws `invalid_config` if a tool's config names an argument that no call can have. `schema` describes the arguments
 * as the gate gets them, after any transform. Where it is open, or not understood, any path may be right and passes.
 */
export function checkArgumentPaths(tool: ToolSpec, schema: Json): void {
  const check = (setting: string, path: Path, prefix = "", isWrong?: (miss: Miss) => boolean): void => {
    const miss = missOf(schema, path, 0);
    if (!miss || isWrong?.(miss) === false) return;
    const named = (step: string): string => prefix + path.with(miss.depth, step).join(".");
    const step = path[miss.depth] ?? "";
    const likely = closest(step, miss.choices);
    throw new ShadowgateError(
      "invalid_config",
      `\`${named(step)}\`, in ${setting} of \`${tool.name}\`, is not in that tool's input schema`,
      { help: suggest(named(likely ?? step), miss.choices.map(named)) },
    );
  };
  for (const path of tool.target ?? []) check("the `target`", path);
  if (tool.compare) {
    const { ignore, unordered, tolerance } = tool.compare;
    for (const path of [...unordered, ...tolerance.map((each) => each.path)]) check("the `compare`", path);
    // People's records may have fields that the tool lacks, and those are rightly ignored.
    for (const path of ignore) {
      check("the `compare`", path, "", ({ depth, choices }) => closest(path[depth] ?? "", choices, 1) !== undefined);
    }
  }
  for (const path of argumentsRead(tool.exposure)) check("the `exposure`", path, "args.");
  for (const path of argumentsRead(tool.recipient)) check("the `recipient`", path, "args.");
  for (const { name, when } of tool.rules) {
    for (const path of argumentsRead(when)) check(`the rule \`${name}\``, path, "args.");
  }
}

/** An expression that asks which tool it has, or whether a field is there, may name what only some tools take. */
function argumentsRead(expression: Expression | undefined): Path[] {
  if (!expression) return [];
  const { reads, normalForm } = expression;
  if (reads.some(([variable]) => variable === "tool") || /\bhas \(|\bin args\b/.test(normalForm)) return [];
  return reads.filter(([variable]) => variable === "args").map((path) => path.slice(1));
}

function missOf(schema: Json | undefined, path: Path, depth: number): Miss | undefined {
  const step = path[depth];
  if (step === undefined || !isObject(schema)) return undefined;
  const branches = schema.anyOf ?? schema.oneOf;
  if (isList(branches)) return deepest(branches.map((branch) => missOf(branch, path, depth)));
  if (schema.type === undefined) return undefined;
  return deepest(
    [schema.type].flat().map((type) => {
      if (type === "object") return missInObject(schema, path, depth);
      if (type !== "array") return SCALARS.includes(type) ? { depth, choices: [] } : undefined;
      if (!ITEM.test(step)) return { depth, choices: [`*.${step}`] };
      return schema.prefixItems ? undefined : missOf(schema.items, path, depth + 1);
    }),
  );
}

function missInObject(schema: JsonObject, path: Path, depth: number): Miss | undefined {
  const properties = isObject(schema.properties) ? schema.properties : {};
  const child = own(properties, path[depth] ?? "");
  if (child !== undefined) return missOf(child, path, depth + 1);
  const isClosed = schema.additionalProperties === false && !schema.patternProperties;
  return isClosed ? { depth, choices: Object.keys(properties) } : undefined;
}

/** A path misses a choice of schemas only if it misses each. The one that it follows furthest explains it best. */
function deepest(misses: readonly (Miss | undefined)[]): Miss | undefined {
  const found = misses.filter((miss) => miss !== undefined);
  if (found.length === 0 || found.length < misses.length) return undefined;
  const depth = Math.max(...found.map((miss) => miss.depth));
  return { depth, choices: [...new Set(found.flatMap((miss) => (miss.depth === depth ? miss.choices : [])))] };
}
