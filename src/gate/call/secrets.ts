import type { Json } from "../../base/json.ts";
import type { Action } from "../../base/records.ts";
import { secretsIn } from "../../base/redact.ts";
import type { ToolSpec } from "../../base/spec.ts";
import type { Secrets } from "./ending.ts";

// A result or an error often quotes the call's arguments. The redacted ones are held in memory until their attempt ends,
// so that they can be taken out of those too.

/** A remote caller may never end its attempt. */
const MOST_HELD = 20_000;

const BY_ACTION = new Map<string, readonly string[]>();

export function holdSecrets({ id }: Action, tool: ToolSpec | undefined, args: Json): void {
  const [oldest = ""] = BY_ACTION.set(id, secretsIn(args, tool?.redact ?? [])).keys();
  if (BY_ACTION.size > MOST_HELD) BY_ACTION.delete(oldest);
}

export function secretsOf(actions: readonly Action[]): Secrets {
  const found = actions.filter(({ digests }) => digests).map(({ id }) => BY_ACTION.get(id));
  return found.every((secrets) => secrets !== undefined) ? [...new Set(found.flat())] : "unknown";
}

export function dropSecrets(actions: readonly Action[]): void {
  for (const { id, state } of actions) if (state !== "running") BY_ACTION.delete(id);
}

/** Those that this process holds for some of a run's actions, by number. */
export function heldSecrets(actions: readonly Action[], numbers: Iterable<number>): string[] {
  return BY_ACTION.size === 0
    ? []
    : [...numbers].flatMap((number) => BY_ACTION.get(actions[number - 1]?.id ?? "") ?? []);
}
