import { ShadowgateError } from "../../base/errors.ts";
import { isList, isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import { closest, suggest } from "../../base/suggest.ts";
import type { ToolProfile } from "../protocol/messages.ts";

/** Where a path leaves a schema, and the steps that it could have taken there. */
interface Miss {
  readonly depth: number;
  readonly choices: readonly string[];
}

const SCALARS: readonly Json[] = ["string", "number", "integer", "boolean", "null"];
const IN_EXPRESSIONS = ["exposure", "recipient", "rule", "facts", "summary", "by"];
const PLACES: Readonly<Record<string, string>> = { ignore: "the `compare`", latest: "a `latest`", by: "a limit" };
const ITEM = /^(\*|\d+)$/;

/**
 * Throws `invalid_config` if a tool's config names an argument that no call can have. `schema` describes the arguments
 * as the gate gets them, after any transform. Where it is open, or not understood, any path may be right and passes.
 */
export function checkArgumentPaths(tool: ToolProfile, schema: Json): void {
  for (const { setting, rule, path } of tool.reads) {
    const miss = missOf(schema, path, 0);
    if (!miss) continue;
    const step = path[miss.depth] ?? "";
    // People's records may have fields that the tool lacks, and those are rightly ignored.
    if (setting === "ignore" && closest(step, miss.choices, 1) === undefined) continue;
    const prefix = IN_EXPRESSIONS.includes(setting) ? "args." : "";
    const named = (each: string): string => prefix + path.with(miss.depth, each).join(".");
    const place = rule === undefined ? (PLACES[setting] ?? `the \`${setting}\``) : `the rule \`${rule}\``;
    throw new ShadowgateError(
      "invalid_config",
      `\`${named(step)}\`, in ${place} of \`${tool.name}\`, is not in that tool's input schema`,
      { help: suggest(named(closest(step, miss.choices) ?? step), miss.choices.map(named)) },
    );
  }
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
