import { isList, isObject, type Json } from "../../base/json.ts";
import { valuesAt } from "../../base/path.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Recording } from "../recordings.ts";

/** Shorter values turn up by chance. */
const SHORTEST = 3;

function leavesOf(value: Json | undefined): string[] {
  if (isList(value) || isObject(value)) return Object.values(value).flatMap(leavesOf);
  return typeof value === "string" || typeof value === "number" ? [String(value)] : [];
}

/** Tells whose case a call is about. A case's identifiers are its id, what it looked up, and its writes' targets. */
export class Identifiers {
  /** `null` where several cases share the value, so that it says nothing. */
  readonly #owners = new Map<string, string | null>();
  /** Everything that each case's agent could rightly know. */
  readonly #known = new Map<string, string>();

  constructor(spec: AgentSpec, recordings: readonly Recording[]) {
    for (const { id, turns, evidence } of recordings) {
      const { actions } = evidence.run;
      const values = actions.flatMap(({ tool, effect, args }) =>
        effect === "read" ? [args] : (spec.tools.get(tool)?.target ?? []).flatMap((path) => valuesAt(args, path)),
      );
      for (const value of new Set([id, ...values.flatMap(leavesOf)])) {
        if (value.length >= SHORTEST) this.#owners.set(value, this.#owners.has(value) ? null : id);
      }
      const seen = [
        id,
        ...turns.flatMap(({ input, context }) => [input, context]),
        ...actions.flatMap(({ args, result }) => [args, result]),
      ];
      this.#known.set(id, seen.flatMap(leavesOf).join("\n"));
    }
  }

  /** The arguments that belong to another case, and that this one had no way to learn. */
  foreignIn(id: string, args: Json): { readonly value: string; readonly owner: string }[] {
    return leavesOf(args).flatMap((value) => {
      const owner = this.#owners.get(value);
      return owner && !this.#known.get(id)?.includes(value) ? [{ value, owner }] : [];
    });
  }
}
