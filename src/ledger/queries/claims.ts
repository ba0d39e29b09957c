import type { Tripwire } from "../../base/spec.ts";
import { type Counters, type History, NO_COUNTERS } from "../../rollout/tripwires/check.ts";
import { type Cell, type Statement, selectAll, sql, type Work } from "../stores/store.ts";
import type { Claim } from "../streams/run-events.ts";

/** A live call that is not a read, and so may become a claim. */
export interface ClaimRequest {
  readonly tool: string;
  /** The keys of its target, if the tool acts once on each across cases. */
  readonly target?: readonly string[];
}

export interface ClaimQuery {
  readonly agent: string;
  readonly tripwires: readonly Tripwire[];
  readonly requests: readonly ClaimRequest[];
  readonly epoch: number;
  readonly refutedSince: number;
}

/** A row of any part of the query. `part` is the tripwire that it was read for, or empty for the last claim. */
interface ClaimRow {
  readonly part: string;
  readonly ordinal: number;
  readonly at: number;
  readonly epoch: number;
  readonly tool: string;
  readonly tally: string;
}

/** What new claims are checked against. Each that is made is added, so one transaction can make many. */
export class Claims implements History {
  last = { ordinal: 0, at: 0 };
  tally: Counters = NO_COUNTERS;
  refuted = 0;
  readonly recent = new Map<string, readonly string[]>();
  readonly before = new Map<string, Counters>();
  readonly #tripwires: readonly Tripwire[];
  /** The action that holds each target key. */
  readonly #holders = new Map<string, string>();

  private constructor(tripwires: readonly Tripwire[]) {
    this.#tripwires = tripwires;
  }

  /** Each part of the query is a point or a short range of an index, however many claims there are. */
  static *load(query: ClaimQuery): Work<Claims> {
    const { agent, requests, epoch } = query;
    const armed = query.tripwires.filter(({ tools }) => requests.some(({ tool }) => tools.includes(tool)));
    const keys = [...new Set(requests.flatMap(({ target = [] }) => target))];
    // PostgreSQL would answer `IN` from all of the agent's claims.
    const lookups = keys.map((key) => sql(HOLDER, agent, key, agent, key));
    const [rows = [], ...holders] = yield* selectAll<ClaimRow & { action: string }>([
      historyQuery(query, armed),
      ...lookups,
    ]);

    const claims = new Claims(armed);
    for (const [index, key] of keys.entries())
      for (const { action } of holders[index] ?? []) claims.#holders.set(key, action);
    const last = rows.find(({ part }) => part === "");
    claims.last = last ?? claims.last;
    claims.tally = last?.epoch === epoch ? countersOf(last) : { exposure: countersOf(last).exposure, levels: {} };
    for (const tripwire of armed)
      claims.#read(
        tripwire,
        rows.filter(({ part }) => part === tripwire.name),
        epoch,
      );
    return claims;
  }

  /** The action, in any case, that already holds a target. */
  holderOf(target: readonly string[] = []): string | undefined {
    return target.map((key) => this.#holders.get(key)).find((action) => action !== undefined);
  }

  add(action: string, tool: string, claim: Claim): void {
    this.last = claim;
    this.tally = claim.tally;
    for (const key of [claim.target, claim.sentTarget]) if (key !== undefined) this.#holders.set(key, action);
    for (const tripwire of this.#tripwires) {
      if (tripwire.kind !== "window" || !tripwire.among.includes(tool)) continue;
      this.recent.set(tripwire.name, [tool, ...(this.recent.get(tripwire.name) ?? [])].slice(0, tripwire.window - 1));
    }
  }

  #read(tripwire: Tripwire, rows: ClaimRow[], epoch: number): void {
    if (tripwire.kind === "total") this.before.set(tripwire.name, countersOf(rows[0]));
    if (tripwire.kind === "refuted") this.refuted = Math.max(this.refuted, rows.length);
    if (tripwire.kind !== "window") return;
    const newest = rows.sort((a, b) => b.ordinal - a.ordinal).slice(0, tripwire.window - 1);
    this.recent.set(
      tripwire.name,
      newest.filter((row) => row.epoch === epoch).map((row) => row.tool),
    );
  }
}

type Part = readonly [query: string, ...values: Cell[]];

/** The order makes PostgreSQL use the target's own index, even if the table was empty when it last looked. */
const HOLDER = unionOf(
  ["target", "sent_target"].map(
    (column) => `SELECT action FROM claims WHERE agent = ? AND ${column} = ? ORDER BY action LIMIT 1`,
  ),
);

function unionOf(queries: readonly string[]): string {
  return queries.map((query) => `SELECT * FROM (${query}) AS part`).join(" UNION ALL ");
}

function historyQuery(query: ClaimQuery, armed: readonly Tripwire[]): Statement {
  const last: Part = [`${fromClaims("tally")} ORDER BY ordinal DESC LIMIT 1`, "", query.agent];
  const parts = [last, ...armed.flatMap((tripwire) => partsFor(tripwire, query))];
  return sql(unionOf(parts.map(([part]) => part)), ...parts.flatMap(([, ...values]) => values));
}

function partsFor(tripwire: Tripwire, { agent, refutedSince }: ClaimQuery): Part[] {
  const { name } = tripwire;
  switch (tripwire.kind) {
    case "window": {
      // Each tool is read apart, and as a range that only its own index has in this order. Otherwise a rare one would
      // be looked for among all the claims.
      const latest = `AND tool BETWEEN ? AND ? ORDER BY tool DESC, ordinal DESC LIMIT ${tripwire.window - 1}`;
      return tripwire.among.map((tool) => [`${fromClaims("''")} ${latest}`, name, agent, tool, tool]);
    }
    case "total": {
      const before = "AND at <= store_time() - ? ORDER BY at DESC, ordinal DESC LIMIT 1";
      return [[`${fromClaims("tally")} ${before}`, name, agent, tripwire.per]];
    }
    case "refuted": {
      const columns = "CAST(? AS TEXT) AS part, 0 AS ordinal, at, 0 AS epoch, '' AS tool, '' AS tally";
      const refuted = `SELECT ${columns} FROM writes WHERE agent = ? AND finding = 'REFUTED' AND found_at >= ?`;
      return [[refuted, name, agent, refutedSince]];
    }
    case "drift":
      return [];
  }
}

function fromClaims(tally: string): string {
  return `SELECT CAST(? AS TEXT) AS part, ordinal, at, epoch, tool, ${tally} AS tally FROM claims WHERE agent = ?`;
}

function countersOf(row: ClaimRow | undefined): Counters {
  return row ? (JSON.parse(row.tally) as Counters) : NO_COUNTERS;
}
