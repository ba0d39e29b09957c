/** The limits of `watch`. Each is listed in docs/limits.md. Past one, traffic still flows and the doubt is recorded. */
export const WATCH_LIMITS = {
  /** Bytes in a message's start line and headers, or in one line of chunked framing. */
  head: 128 * 1024,
  /** Bytes of a body that are read, before and after decompression. */
  body: 8 * 1024 * 1024,
  /** Milliseconds that a reply is waited for before it counts as lost. It is still relayed. */
  reply: 120_000,
  /** Attempts in one write group. */
  retries: 32,
  /** Records that may change between two checks. */
  changes: 100_000,
  /** Confirmed writes that wait for a recheck, and changes that are remembered for them. */
  rechecks: 250_000,
  /** Writes listed in `report.json`: the latest. */
  reported: 100_000,
  /** Writes shown in `report.html`. */
  shown: 2_000,
} as const;
