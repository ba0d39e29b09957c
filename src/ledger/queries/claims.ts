import type { Tripwire } from "../../base/spec.ts";
import { type Counters, type History, NO_COUNTERS } from "../../rollout/tripwires/check.ts";
import { type Statement, selectAll, sql, type Work } from "../stores/store.ts";

export interface ClaimQuery {
  readonly agent: string;
  readonly tool: string;
  readonly tripwires: readonly Tripwire[];
  /** The keys of the target, if the tool acts once on each across cases. */
  readonly target?: readonly string[];
  readonly epoch: number;
  readonly refutedSince: number;
}

/** What a new claim must be checked against. */
export interface Claims extends History {
  readonly last: { readonly ordinal: number; readonly at: number };
  /** The action, in any case, that already holds the target. */
  readonly targetHeldBy?: string;
}

interface ClaimRow {
  readonly ordinal: number;
  readonly at: number;
  readonly epoch: number;
  readonly action: string;
  readonly tool: string;
  readonly tally: string;
}

/** Reads the facts for one claim. Each is a point or a short range of an index, however many claims there are. */
export function* loadClaims(query: ClaimQuery): Work<Claims> {
  const { agent, tool, target, epoch } = query;
  const armed = query.tripwires.filter((tripwire) => tripwire.kind !== "drift" && tripwire.tools.includes(tool));
  const [[last] = [], ...answers] = yield* selectAll<ClaimRow>([
    sql("SELECT ordinal, at, epoch, tally FROM claims WHERE agent = ? ORDER BY ordinal DESC LIMIT 1", agent),
    ...armed.map((tripwire) => statementFor(tripwire, query)),
    // PostgreSQL would answer `IN` from all of the agent's claims.
    ...(target ?? []).map((key) => sql("SELECT action FROM claims WHERE agent = ? AND target = ? LIMIT 1", agent, key)),
  ]);

  const recent = new Map<string, string[]>();
  const before = new Map<string, Counters>();
  let refuted = 0;
  for (const [index, { kind, name }] of armed.entries()) {
    const rows = answers[index] ?? [];
    if (kind === "window") recent.set(name, toolsSince(epoch, rows));
    else if (kind === "total") before.set(name, tallyOf(rows[0]));
    else refuted = Math.max(refuted, rows.length);
  }
  const tally = last?.epoch === epoch ? tallyOf(last) : { exposure: tallyOf(last).exposure, levels: {} };
  return {
    last: last ?? { ordinal: 0, at: 0 },
    tally,
    recent,
    before,
    refuted,
    targetHeldBy: answers.slice(armed.length).flat()[0]?.action,
  };
}

function statementFor(tripwire: Tripwire, { agent, refutedSince }: ClaimQuery): Statement {
  if (tripwire.kind === "window") {
    const query = "SELECT tool, epoch FROM claims WHERE agent = ? AND tool IN (?) ORDER BY ordinal DESC LIMIT ?";
    return sql(query, agent, tripwire.among, tripwire.window - 1);
  }
  if (tripwire.kind === "total") {
    const query = `SELECT tally FROM claims WHERE agent = ? AND at <= store_time() - ?
      ORDER BY at DESC, ordinal DESC LIMIT 1`;
    return sql(query, agent, tripwire.per);
  }
  return sql("SELECT id FROM writes WHERE agent = ? AND finding = 'REFUTED' AND found_at >= ?", agent, refutedSince);
}

function toolsSince(epoch: number, rows: readonly ClaimRow[]): string[] {
  return rows.filter((row) => row.epoch === epoch).map((row) => row.tool);
}

function tallyOf(row: ClaimRow | undefined): Counters {
  return row ? (JSON.parse(row.tally) as Counters) : NO_COUNTERS;
}
