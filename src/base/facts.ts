import type { CallHistory } from "./history.ts";
import { own } from "./json.ts";
import type { CallScope, ToolPolicy } from "./spec.ts";

export interface WorkedOut {
  /** The call, with every fact that it brought or that could be worked out. */
  readonly scope: CallScope;
  /** Why the first fact that failed did so. */
  readonly problem?: string;
}

/** Works out each of a tool's facts that the call did not bring. One that fails does not stop the rest. */
export function workOutFacts({ facts }: Pick<ToolPolicy, "facts">, given: CallScope, history: CallHistory): WorkedOut {
  let scope = given;
  let problem: string | undefined;
  for (const [name, expression] of facts ?? []) {
    if (given.facts && own(given.facts, name) !== undefined) continue;
    const { value, error } = expression.evaluate(scope, history);
    if (error === undefined) scope = { ...scope, facts: { ...scope.facts, [name]: value } };
    else problem ??= `fact \`${name}\` could not be worked out: ${error}`;
  }
  return { scope, problem };
}
