import type { Status } from "../../src/server/schemas/records.ts";
import type { Query } from "../place.ts";

export interface PageProps {
  readonly agents: readonly Status[];
  /** The agent that is chosen, with its newest release. */
  readonly status: Status;
  readonly isOperator: boolean;
  readonly query: Query;
  /** Changes part of the address. */
  readonly refine: (query: Query) => void;
}
