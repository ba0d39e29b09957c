import { mapConcurrently } from "../../base/concurrently.ts";
import { withoutIgnored } from "../../findings/compare/records.ts";
import type { Expectation } from "../../findings/intent/intent.ts";
import type { Lookup } from "../../findings/records.ts";
import { causeOf } from "../cause.ts";
import type { SystemOfRecord } from "../systems/system.ts";
import type { CheckSettings } from "./settings.ts";

/** Few, so that a round never floods the system that it watches. */
const DEFAULT_CONCURRENCY = 2;

/** The records of each expectation. A failure is returned as an error, whose message becomes the reason for doubt. */
export function lookUp(
  system: SystemOfRecord,
  { ignores, formatter }: CheckSettings,
  wanted: readonly { readonly expected: Expectation; readonly id?: string }[],
): Promise<(Lookup | Error | undefined)[]> {
  return mapConcurrently(
    wanted,
    async ({ expected, id }) => {
      try {
        const lookup = await system.find(expected, id);
        const records = lookup?.records.map((one) => ({
          ...formatter.withKeyHidden(one),
          record: withoutIgnored(one.table, one.record, ignores),
        }));
        return lookup && records && { ...lookup, records };
      } catch (error) {
        return new Error(`\`${expected.table}\` could not be read: ${causeOf(error)}`);
      }
    },
    system.concurrency ?? DEFAULT_CONCURRENCY,
  );
}
