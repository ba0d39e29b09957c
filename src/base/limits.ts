/** Limits that more than one layer enforces. Each is listed in docs/limits.md. */
export const LIMITS = {
  /** Characters of JSON in one call's arguments or one run's context. More is refused. */
  valueSize: 1_000_000,
  /** Characters of JSON in one result. A larger one reaches the agent, but is not recorded. */
  resultSize: 1_000_000,
  /** Levels of nesting in any JSON value. */
  depth: 64,
  /** Characters in a case id, turn, call id, source or name. */
  idLength: 256,
  /** Actions in one run or one decision. */
  actions: 10_000,
  /** Characters in one expression. */
  expressionLength: 4_000,
} as const;
