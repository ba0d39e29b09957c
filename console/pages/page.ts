import type { ServedStatus } from "../../src/server/schemas/records.ts";
import type { Query } from "../place.ts";

export interface PageProps {
  readonly agents: readonly ServedStatus[];
  /** The agent that is chosen, with its newest release. */
  readonly status: ServedStatus;
  readonly isOperator: boolean;
  readonly query: Query;
  /** Changes part of the address. */
  readonly refine: (query: Query) => void;
}
