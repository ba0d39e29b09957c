import { short } from "../base/digest.ts";
import { ShadowgateError } from "../base/errors.ts";
import type { ReleaseParts } from "../base/spec.ts";
import type { Control, Release } from "./control.ts";

/** The release that a prefix of its id or its label names, or else the newest recorded. */
export function chooseRelease({ agent, releases }: Control, wanted?: string): Release {
  const all = [...releases.values()];
  const labelled = all.findLast(({ label }) => wanted !== undefined && label === wanted);
  const matches = wanted === undefined ? all.slice(-1) : all.filter(({ id }) => id.startsWith(wanted));
  const [only, another] = labelled ? [labelled] : matches;
  if (only && !another) return only;
  if (another) {
    throw new ShadowgateError(
      "invalid_input",
      `\`${wanted}\` begins several releases: ${matches.map(({ id }) => short(id)).join(", ")}`,
    );
  }
  throw new ShadowgateError(
    "not_found",
    `\`${agent}\` has no ${wanted === undefined ? "runs yet" : `release \`${wanted}\``}`,
    {
      help:
        wanted === undefined
          ? "run the agent, or load recorded work with `shadowgate import runs`"
          : "`shadowgate releases` lists them",
    },
  );
}

export interface PartChange {
  readonly part: string;
  readonly change: "added" | "removed" | "changed";
}

export function changesBetween(before: ReleaseParts, after: ReleaseParts): PartChange[] {
  const parts = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
  return parts
    .filter((part) => before[part] !== after[part])
    .map((part) => ({
      part,
      change: !Object.hasOwn(before, part) ? "added" : Object.hasOwn(after, part) ? "changed" : "removed",
    }));
}
