import { withoutIgnored } from "../findings/compare.ts";
import type { Expected, Lookup } from "../findings/facts.ts";
import { causeOf } from "./cause.ts";
import type { CheckSettings } from "./settings.ts";
import type { System } from "./system.ts";

const WIDTH = 2;

/** Maps a few items at a time, so that a round never floods the system that it watches. */
export async function gently<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
  width = WIDTH,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  const drain = async (): Promise<void> => {
    for (const [at, item] of queue) results[at] = await work(item);
  };
  await Promise.all(Array.from({ length: width }, drain));
  return results;
}

/** The records of each expectation, or an error whose message is the reason for doubt. */
export function lookUp(
  system: System,
  { ignores, wording }: CheckSettings,
  wanted: readonly { readonly expected: Expected; readonly id?: string }[],
): Promise<(Lookup | Error | undefined)[]> {
  return gently(
    wanted,
    async ({ expected, id }) => {
      try {
        const lookup = await system.find(expected, id);
        const held = lookup?.held.map((one) => ({
          ...wording.guarded(one),
          record: withoutIgnored(one.table, one.record, ignores),
        }));
        return lookup && held && { ...lookup, held };
      } catch (error) {
        return new Error(`\`${expected.table}\` could not be read: ${causeOf(error)}`);
      }
    },
    system.width,
  );
}
