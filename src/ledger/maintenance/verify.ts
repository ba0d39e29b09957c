import { ShadowgateError } from "../../base/errors.ts";
import type { Control } from "../../rollout/control.ts";
import { type Ledger, READ_ONLY } from "../ledger.ts";
import { type EventRow, genesis, type Head } from "../log/chain.ts";
import { latest, lookUp, PROJECTION_KEYS, type Projection } from "../log/projections.ts";
import { type AnyStream, readStreams, Stream, type StreamKind } from "../log/stream.ts";
import { prunedEvents } from "../log/tombstone.ts";
import { count, type Runner, select, selectAll, sql, type Work } from "../stores/store.ts";
import { CONTROL } from "../streams/control.ts";
import { DECISIONS } from "../streams/decisions.ts";
import { IMPORTS } from "../streams/imports.ts";
import { RUN } from "../streams/run.ts";
import { TOKENS } from "../streams/tokens.ts";
import { WRITE } from "../streams/writes.ts";
import { checkImports } from "./imports.ts";
import { verifyAssessments } from "./verify-assessments.ts";

const KINDS: readonly StreamKind<unknown, never>[] = [CONTROL, RUN, DECISIONS, TOKENS, WRITE, IMPORTS];
const PAGE = 200;
const PROBLEMS_KEPT = 100;

export interface NamedHead extends Head {
  readonly name: string;
}

export interface Verification {
  streams: number;
  events: number;
  /** How many problems there are. Only the first hundred are described. */
  faults: number;
  readonly problems: string[];
}

export interface VerifyOptions {
  /** Heads from a checkpoint. Each must still be part of its stream. */
  readonly heads?: AsyncIterable<NamedHead>;
  readonly onProgress?: (streams: number) => void;
}

/** Checks every chain, payload and signature, and rebuilds every projection row and assessment to compare it with the stored one. */
export function verifyLedger(ledger: Ledger, { heads, onProgress }: VerifyOptions = {}): Promise<Verification> {
  return ledger.session(READ_ONLY, async (step) => {
    const verification: Verification = { streams: 0, events: 0, faults: 0, problems: [] };
    const report = (problem: string): void => {
      if (++verification.faults <= PROBLEMS_KEPT) verification.problems.push(problem);
    };
    const rowCounts = new Map<string, number>();
    for await (const page of pagesOfHeads(step)) {
      const { projections, events } = await step(checkStreams(ledger, page, report));
      await step(checkProjections(projections, report));
      for (const { table } of projections) rowCounts.set(table, (rowCounts.get(table) ?? 0) + 1);
      verification.streams += page.length;
      verification.events += events;
      onProgress?.(verification.streams);
    }
    // Rows of a broken stream would all be reported again here.
    if (verification.faults === 0) await step(checkCounts(rowCounts.set("events", verification.events), report));
    if (verification.faults === 0) await verifyAssessments(ledger, step, report);
    if (verification.faults === 0) await step(checkImports(ledger, report));
    for await (const head of heads ?? []) await step(checkHead(ledger, head, report));
    return verification;
  });
}

type Report = (problem: string) => void;

/** The head of every stream, in order of name. */
export async function* pagesOfHeads(step: Runner): AsyncGenerator<readonly NamedHead[]> {
  const query = "SELECT stream AS name, seq, hash FROM streams WHERE stream > ? ORDER BY stream LIMIT ?";
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: NamedHead[] = await step(select<NamedHead>(sql(query, after, PAGE)));
    yield page;
    after = page[PAGE - 1]?.name;
  }
}

function* checkStreams(
  ledger: Ledger,
  heads: readonly NamedHead[],
  report: Report,
): Work<{ projections: Projection[]; events: number }> {
  const projections: Projection[] = [];
  let events = 0;
  for (const [name, { rows, head }] of yield* readStreams(heads.map((each) => each.name))) {
    events += rows.length;
    const kind = KINDS.find(({ prefix }) => name.startsWith(`${prefix}/`));
    if (!kind) {
      report(`${name}: there is no such kind of stream`);
      continue;
    }
    const stream: AnyStream = new Stream(ledger.id, kind, name.slice(kind.prefix.length + 1));
    try {
      for (const projection of latest(stream.rebuild(rows, head)))
        if (isKept(projection.table)) projections.push(projection);
    } catch (error) {
      if (!(error instanceof ShadowgateError)) throw error;
      report(error.problem);
    }
    const ignored = kind === CONTROL ? (stream.state as Control).ignored : [];
    for (const seq of ignored)
      report(`${name}: event ${seq} claims authority without a valid signature, and grants nothing`);
  }
  return { projections, events };
}

/** Readers remove stale marks. One that is missing too soon shows as an assessment that is out of date. */
function isKept(table: string): boolean {
  return table !== "stale_marks";
}

function* checkProjections(projections: readonly Projection[], report: Report): Work<void> {
  const stored = yield* selectAll(projections.map(lookUp));
  for (const [index, { table, row }] of projections.entries()) {
    const [found] = stored[index] ?? [];
    const column = found && Object.keys(row).find((name) => found[name] !== row[name]);
    if (found && column === undefined) continue;
    const key = PROJECTION_KEYS[table].map((name) => row[name]).join(" ");
    report(`${table} row ${key}: ${found ? `\`${column}\` does not match its events` : "it is missing"}`);
  }
}

function* checkCounts(expected: ReadonlyMap<string, number>, report: Report): Work<void> {
  for (const table of ["events", ...Object.keys(PROJECTION_KEYS).filter(isKept)]) {
    const extra = (yield* count(table)) - (expected.get(table) ?? 0);
    if (extra !== 0) report(`${table}: ${extra} of its rows belong to no stream`);
  }
}

function* checkHead(ledger: Ledger, { name, seq, hash }: NamedHead, report: Report): Work<void> {
  const query = "SELECT * FROM events WHERE stream = ? AND seq >= ? ORDER BY seq LIMIT 1";
  const rows = yield* select<EventRow>(sql(query, name, seq));
  const event = rows[0]?.seq === seq ? rows[0] : prunedEvents(rows, genesis(ledger.id, name))[seq - 1];
  if (!event)
    report(`${name}: the checkpoint has event ${seq}, and the ledger does not: it was cut short or rolled back`);
  else if (event.hash !== hash)
    report(`${name}: event ${seq} is not the one in the checkpoint: its history was rewritten`);
}
