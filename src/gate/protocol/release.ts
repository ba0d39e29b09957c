import { canonical, digest } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import { type Json, toJson } from "../../base/json.ts";
import type { ReleaseParts } from "../../base/spec.ts";
import { addParts, extendRelease, type ReleaseInput, releaseId } from "../../config/release.ts";
import { definitionForm } from "../../identity/definition.ts";
import type { ReleaseRequest, ToolDefinitions } from "./messages.ts";

/** The names of a release's parts stay with the agent's authority for good, and every kill reads that. */
const MOST_FILES = 10_000;

/** The config's release, with the fields and files that a remote client adds. */
export function withClientParts(
  configured: ReleaseParts,
  { release = {}, release_files = {} }: ReleaseRequest,
): ReleaseParts {
  // `files` would have the server read its own disk for a caller, and `tools` is the config's to say.
  const reserved = Object.keys(release).find((name) => /^(files|tools)(\/|$)/.test(name));
  if (reserved !== undefined) {
    throw new ShadowgateError("invalid_input", `\`release.${reserved}\` can be set only in the config`, {
      help: "send the contents under another name, such as `prompt` or `tool_definitions`",
    });
  }
  const files = Object.entries(release_files).map(
    ([path, content]) => [`files/${checkId(path, "a path in `release_files`")}`, content] as const,
  );
  if (files.length > MOST_FILES)
    throw new ShadowgateError("limit_exceeded", `\`release_files\` has more than ${MOST_FILES} files`);
  return addParts(extendRelease(configured, release as ReleaseInput, ""), files);
}

/**
 * A release with its tools' definitions added, in normal form. A format 1 ledger knows a release by the definitions as
 * they were given. If it is among the `recorded`, it keeps that fingerprint, and so its evidence and its sign-off.
 */
export function withDefinitionParts(
  parts: ReleaseParts,
  definitions: ToolDefinitions,
  recorded: { has(release: string): boolean },
): ReleaseParts {
  if (!definitions.tool_definitions && !definitions.mcp_tools) return parts;
  const inForm = (form: (definition: Json) => Json): ReleaseParts => {
    const texts = [
      ...mapValues(definitions.tool_definitions, (definition) => canonical(form(definition))),
      ...mapValues(definitions.mcp_tools, (definition) => digest(form(definition))),
    ];
    return extendRelease(parts, { tool_definitions: Object.fromEntries(texts) }, "");
  };
  const asGiven = inForm((definition) => definition);
  return recorded.has(releaseId(asGiven)) ? asGiven : inForm(definitionForm);
}

function mapValues(definitions: object = {}, textOf: (definition: Json) => string): [string, string][] {
  return Object.entries(definitions).map(([name, definition]) => [name, textOf(toJson(definition, name))]);
}
