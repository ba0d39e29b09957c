import type { Store } from "../stores/store.ts";

/** The few places where the two stores' table definitions differ. */
export interface Syntax {
  readonly dialect: Store["dialect"];
  /** The type of a text key. Keys sort by their bytes in both stores, whatever the database's locale. */
  readonly key: string;
  /** Ends a table whose rows are kept in its primary key. */
  readonly clustered: string;
}

export function syntaxOf(dialect: Store["dialect"]): Syntax {
  return dialect === "sqlite"
    ? { dialect, key: "TEXT", clustered: "WITHOUT ROWID" }
    : { dialect, key: 'TEXT COLLATE "C"', clustered: "" };
}
