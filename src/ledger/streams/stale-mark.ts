import type { Projection } from "../log/projections.ts";
import type { Position } from "../log/stream.ts";

/** A case, named by its id or by one of its runs. */
type Changed = { readonly case: string } | { readonly run: string };

/**
 * Says that an event may have changed the assessments of a case's runs. Each event makes a mark of its own, and a reader
 * removes only those that it has seen. So writers and readers share no lock, and a change that commits while a reader
 * is at work keeps its mark.
 */
export function staleMark(agent: string, changed: Changed, { stream, seq }: Position): Projection {
  return {
    table: "stale_marks",
    row: {
      agent,
      id: `${stream}#${seq}`,
      case_id: "case" in changed ? changed.case : null,
      run: "run" in changed ? changed.run : null,
    },
  };
}
