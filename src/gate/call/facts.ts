import { dependenceOn } from "../../base/expression/flow.ts";
import type { CallHistory } from "../../base/history.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Path } from "../../base/path.ts";
import { redactArgs, redactedPaths, redactResult, secretsIn, withoutCredentials } from "../../base/redact.ts";
import type { AgentSpec, CallScope, ToolSpec } from "../../base/spec.ts";
import { spellingOf } from "../../base/spelling.ts";
import { type KeptArgs, keyedDigest, type RedactionKey } from "../../identity/redaction.ts";

const SUMMARY_LENGTH = 500;
/** Finding them parses expressions, which is too slow for every call. */
const DERIVED = new WeakMap<ToolSpec, readonly Path[]>();

/** A call's facts as the ledger keeps them. */
export interface KeptFacts {
  readonly facts?: JsonObject;
  /** The names of those that the call brought, as against those that the config worked out. */
  readonly givenFacts?: readonly string[];
  /** Where some were redacted, a keyed digest of them all, by which an approval is still bound to them. */
  readonly factsDigest?: string;
}

/** `scope` has the call's own arguments and the facts that it brought. `facts` are all that it was judged on. */
export function keptFacts(
  { tools }: Pick<AgentSpec, "tools">,
  scope: CallScope,
  facts: JsonObject | undefined,
  key: RedactionKey | undefined,
): KeptFacts {
  const all = facts ?? scope.facts;
  const givenFacts = scope.facts && Object.keys(scope.facts);
  if (!all || Object.keys(all).length === 0) return { givenFacts };
  // Code often takes a fact from another tool's result, so every tool's paths apply.
  const paths = redactedPaths(tools);
  if (paths.length === 0) return { facts: all, givenFacts };

  // A path may start at a fact's name, or inside a fact as it does inside a result.
  const tool = tools.get(scope.tool);
  const secrets = secretsIn(scope.args, tool?.redact ?? []);
  const derived = tool ? derivedFromRedacted(tool, paths) : [];
  const named = Object.entries(redactArgs(all, [...paths, ...derived]) as JsonObject);
  const kept = Object.fromEntries(named.map(([name, value]) => [name, redactResult(value, paths, secrets)]));
  const text = spellingOf(all);
  const isWhole = key === undefined || spellingOf(kept) === text;
  return { facts: kept, givenFacts, factsDigest: isWhole ? undefined : keyedDigest(key, text) };
}

/** The config's facts that are worked out from a redacted value, and so could give a part of it away. */
function derivedFromRedacted(tool: ToolSpec, inFacts: readonly Path[]): readonly Path[] {
  const known = DERIVED.get(tool);
  if (known) return known;
  const { facts, redact } = tool;
  const hidden = [...redact.map((path) => ["args", ...path]), ...inFacts.map((path) => ["facts", ...path])];
  const derived = [...(facts ?? [])]
    .filter(([, { source }]) => hidden.some((path) => dependenceOn(source, path, facts)))
    .map(([name]) => [name]);
  DERIVED.set(tool, derived);
  return derived;
}

/**
 * The tool's `summary` of a call. It sees only what the ledger keeps, so it cannot quote a redacted value. It decides
 * nothing, so where it fails there is none, and people read the call itself.
 */
export function summaryOf(
  tool: ToolSpec | undefined,
  scope: CallScope,
  { args, facts = {} }: KeptArgs & KeptFacts,
  history: CallHistory,
): string | undefined {
  const { value } = tool?.summary?.evaluate({ ...scope, args, facts }, history) ?? {};
  if (typeof value !== "string") return undefined;
  const text = withoutCredentials(value);
  return text.length > SUMMARY_LENGTH ? `${text.slice(0, SUMMARY_LENGTH).toWellFormed()}…` : text;
}
