/** Limits that more than one layer enforces. Each is listed in docs/limits.md. */
export const LIMITS = {
  /** Characters in one call's arguments, one context or one result. A larger result is passed on, but not recorded. */
  valueSize: 1_000_000,
  /** Levels of nesting in any JSON value. */
  depth: 64,
  /** Characters in a case id, turn, call id, source or name. */
  idLength: 256,
  /** Actions in one run or one decision. */
  actions: 10_000,
  /** Messages that are kept of one run, and characters of each. */
  messages: 10_000,
  messageLength: 100_000,
  /** Characters in one expression. */
  expressionLength: 4_000,
} as const;
