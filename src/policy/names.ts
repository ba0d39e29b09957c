import { ShadowgateError } from "../base/errors.ts";
import { type NameTest, nameTests } from "../base/expression/names.ts";
import type { Rule } from "../base/spec.ts";
import { closest, suggest } from "../base/suggest.ts";

const TYPO_EDITS = 2;

/**
 * Throws `invalid_config` if an expression tests `tool` or `agent` for a name that it can never have. Such a rule would
 * look like a safeguard and never apply.
 */
export function checkNameTests(source: string, variable: "tool" | "agent", names: readonly string[]): void {
  const impossible = nameTests(source, variable).find((test) => !names.some((name) => test.passes(name)));
  if (!impossible) return;
  throw new ShadowgateError(
    "invalid_config",
    `${describe(impossible)} no ${variable} that this expression applies to`,
    {
      help: suggest(impossible.text, names),
    },
  );
}

function describe({ text, method }: NameTest): string {
  return method ? `\`${method}(${JSON.stringify(text)})\` is true of` : `\`${text}\` is`;
}

/** The whole names that a rule's condition compares `tool` or `agent` with. */
export function wholeNames({ when }: Rule, variable: "tool" | "agent"): string[] {
  const tests = when ? nameTests(when.source, variable) : [];
  return tests.filter(({ text, method, passes }) => !method && passes(text)).map(({ text }) => text);
}

/**
 * Throws `invalid_config` for a name that is not `listed` and is a near miss of one of `likely`. Any other unlisted
 * name is accepted: it may be listed later, and its calls are blocked until then.
 */
export function checkSpelling(rule: Rule, name: string, listed: ReadonlySet<string>, likely: Iterable<string>): void {
  const meant = listed.has(name) ? undefined : closest(name, likely, TYPO_EDITS);
  if (meant === undefined) return;
  throw new ShadowgateError("invalid_config", `rule \`${rule.name}\` names \`${name}\`, which is on no allow-list`, {
    help: `did you mean \`${meant}\`? If not, add the rule once \`${name}\` is listed`,
  });
}
