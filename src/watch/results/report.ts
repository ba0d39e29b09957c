import type { Finding, Recheck } from "../../base/words.ts";
import type { FieldComparison } from "../../findings/wording/formatter.ts";
import { isProvisional, type Journal, type JournalEntry, type WriteCounts } from "./journal.ts";

export interface ReportedWrite {
  readonly at: string;
  readonly method: string;
  readonly path: string;
  /** Null if no reply came. */
  readonly status: number | null;
  readonly finding: Finding;
  readonly provisional: boolean;
  readonly reasons: readonly string[];
  readonly recheck: Recheck;
  readonly held_ms: number;
  readonly fields: readonly FieldComparison[];
}

/** `report.json`. */
export interface WatchReport {
  readonly version: 1;
  readonly agent: string;
  readonly counts: WriteCounts;
  /** Over the writes that are listed. Null with none. */
  readonly held_ms: { readonly median: number; readonly p95: number; readonly max: number } | null;
  readonly writes: readonly ReportedWrite[];
}

export function reportedWrite(entry: JournalEntry): ReportedWrite {
  const { at, method, path, status = null, judgement, recheck, heldMs } = entry;
  return {
    at: new Date(at).toISOString(),
    method,
    path,
    status,
    finding: judgement.finding,
    provisional: isProvisional(entry),
    reasons: judgement.reasons,
    recheck,
    held_ms: Number(heldMs.toFixed(3)),
    fields: judgement.comparisons,
  };
}

export function reportOf(agent: string, { counts, entries }: Journal): WatchReport {
  const writes = entries.map(reportedWrite);
  const holds = writes.map(({ held_ms }) => held_ms).sort((a, b) => a - b);
  const rank = (share: number): number => holds[Math.ceil(share * holds.length) - 1] ?? 0;
  const held_ms = holds.length > 0 ? { median: rank(0.5), p95: rank(0.95), max: rank(1) } : null;
  return { version: 1, agent, counts: { ...counts }, held_ms, writes };
}
