import { parseDuration } from "../base/duration.ts";
import { checkId } from "../base/id.ts";
import { suggest } from "../base/suggest.ts";
import type { Place } from "./place.ts";

/** A list whose order and repeats mean nothing, in its one form. */
export function sortedSet(items: Iterable<string>): string[] {
  return [...new Set(items)].sort();
}

/** Milliseconds in a duration that must be longer than none. */
export function positiveDuration(text: string, place: Place): number {
  const ms = place.attempt(() => parseDuration(text));
  if (ms === 0) place.report(`\`${text}\` is no time at all`, "give a longer duration");
  return ms ?? 0;
}

/** Checks the names of a list's items, which must differ from each other and from those that are `taken`. */
export function checkNames(
  items: readonly { readonly name: string }[],
  what: string,
  place: Place,
  taken: readonly string[] = [],
): void {
  const seen = new Set(taken);
  for (const [index, { name }] of items.entries()) {
    const here = place.at(index, "name");
    here.attempt(() => checkId(name, `the name of a ${what}`));
    if (seen.has(name)) here.report(`there is already a ${what} named \`${name}\``, "give each its own name");
    seen.add(name);
  }
}

/** Those of the named tools that the agent lists. Any other is reported. */
export function listedTools(names: readonly string[], tools: ReadonlyMap<string, unknown>, place: Place): string[] {
  for (const [index, name] of names.entries()) {
    if (tools.has(name)) continue;
    place.at(index).report(`\`${name}\` is not listed under \`tools\``, suggest(name, tools.keys()));
  }
  return sortedSet(names.filter((name) => tools.has(name)));
}
