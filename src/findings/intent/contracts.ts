import type { Expression } from "../../base/expression/expression.ts";
import type { Path } from "../../base/path.ts";

export const CHANGE_KINDS = ["insert", "update", "upsert", "delete"] as const;

export type ChangeKind = (typeof CHANGE_KINDS)[number];

/** What a write must do to one table. */
export interface RowContract {
  readonly table: string;
  readonly change: ChangeKind;
  readonly key: ReadonlyMap<string, Expression>;
  readonly values: ReadonlyMap<string, Expression>;
}

export interface SqlContract extends RowContract {
  readonly method: string;
  /** The segments of the route. One that starts with `:` is a parameter. */
  readonly route: readonly string[];
  /** Paths that start with `body` or `query`. */
  readonly unchecked: readonly Path[];
  readonly closed: boolean;
  readonly also: readonly RowContract[];
}

export function isOnRoute(segments: readonly string[], { route }: SqlContract): boolean {
  return (
    route.length === segments.length &&
    route.every((segment, at) => segment.startsWith(":") || segment === segments[at])
  );
}

export interface FhirContract {
  readonly resource: string;
  readonly identity: readonly Path[];
  readonly fields: readonly Path[];
  readonly unchecked: readonly Path[];
  readonly closed: boolean;
}

/** Says whether a name, `table` or `table.column`, is left out of every check. */
export type Ignores = (name: string) => boolean;

/** In a pattern, `*` is any part of one name. */
export function ignoring(patterns: readonly string[]): Ignores {
  const sources = patterns.map((pattern) => pattern.replace(/[\\^$.|?+()[\]{}]/g, "\\$&").replace(/\*+/g, "[^.]*"));
  const matcher = new RegExp(`^(?:${sources.join("|")})$`);
  return (name) => patterns.length > 0 && matcher.test(name);
}
