import type { JsonObject } from "../../base/json.ts";
import type { WriteFinding } from "../../base/records.ts";
import type { Finding, Mode, Recheck } from "../../base/words.ts";
import { namedAccess } from "../access.ts";
import type { Ledger } from "../ledger.ts";
import { newId, parseId } from "../log/ids.ts";
import { loadAll, refresh, Stream, type StreamKind } from "../log/stream.ts";
import { type Lock, now, select, sql, type Work } from "../stores/store.ts";
import { DECISIONS } from "./decisions.ts";
import { staleMark } from "./stale-mark.ts";

export interface NotedWrite {
  readonly agent: string;
  readonly method: string;
  readonly path: string;
  readonly idempotencyKey?: string;
}

export interface Judged {
  readonly finding: Finding;
  readonly recheck?: Recheck;
  readonly heldMs?: number;
  readonly reasons: readonly string[];
  readonly detail?: JsonObject;
}

type WriteEvent =
  | {
      readonly type: "noted";
      readonly agent: string;
      readonly method: string;
      /** The action that it joins. */
      readonly action?: string;
      readonly payload?: { readonly path: string };
    }
  | ({ readonly type: "found"; readonly payload?: Pick<Judged, "reasons" | "detail"> } & Omit<
      Judged,
      "reasons" | "detail"
    >)
  | { readonly type: "erased"; readonly by: string; readonly reason?: string };

/** A write that `watch` saw, and its newest finding. Its path, reasons and detail go when it is erased. */
export interface WriteRecord extends WriteFinding, Judged {
  readonly agent: string;
  readonly method: string;
  readonly path?: string;
  /** When the finding last changed. */
  readonly foundAt?: number;
}

/** One stream for each write. Until a finding follows its note, it is `UNCERTAIN`. */
export const WRITE: StreamKind<WriteRecord, WriteEvent> = {
  prefix: "write",
  initial: (id) => ({ id, at: 0, agent: "", method: "", finding: "UNCERTAIN", reasons: ["it has not been checked"] }),
  apply(write, { type, ...event }, position) {
    if (type === "erased") return [];
    const { payload, ...fields } = event as Exclude<WriteEvent, { type: "erased" }>;
    const isNewFinding = "finding" in fields && (fields.finding !== write.finding || write.foundAt === undefined);
    if (type === "noted") Object.assign(write, { at: position.at });
    else Object.assign(write, { reasons: [], detail: undefined, recheck: undefined });
    Object.assign(write, fields, payload, isNewFinding ? { foundAt: position.at } : {});

    const { id, agent, at, action = null, finding, recheck = null, foundAt = null } = write;
    const run = parseId(action ?? "")?.run ?? null;
    const row = { id, agent, at, run, action, finding, recheck, found_at: foundAt };
    return [{ table: "writes", row }, ...(run === null ? [] : [staleMark(agent, { run }, position)])];
  },
};

/** Noting a write shares this lock, and `erase` takes it exclusively. So a write is either erased with its case, or noted without its data. */
export const NOTING: Lock = { name: "writes" };

/** Quotes inside a JSON text are escaped, so only an event's own type matches. */
export const IS_ERASURE = `body LIKE '%"type":"erased"%'`;

export function writeStream(ledger: Ledger, id: string): Stream<WriteRecord, WriteEvent> {
  return new Stream(ledger.id, WRITE, id);
}

/** Records that a write is about to be forwarded, and gives its id. */
export function noteWrite(ledger: Ledger, { agent, method, path, idempotencyKey }: NotedWrite): Promise<string> {
  return ledger.transact({ locks: [{ ...NOTING, shared: true }] }, function* () {
    const id = newId(yield* now());
    const { action, erasedBy } = yield* joinedAction(agent, idempotencyKey);
    const noted = { type: "noted", agent, method, action } as const;
    yield* writeStream(ledger, id).append(
      erasedBy === undefined ? [{ ...noted, payload: { path } }] : [noted, { type: "erased", by: erasedBy }],
    );
    return id;
  });
}

/** A key that names no live run of this agent joins nothing, so its write counts against every live release. */
function* joinedAction(agent: string, key: string | undefined): Work<{ action?: string; erasedBy?: string }> {
  const id = key?.replace(/^"(.*)"$/, "$1");
  const { run, number } = parseId(id ?? "") ?? {};
  if (run === undefined || number === undefined) return {};
  // Erasing a case always marks the stream of its decisions, which is short.
  const query = `SELECT mode, (SELECT body FROM events WHERE stream = ? || case_id AND ${IS_ERASURE} LIMIT 1) AS erasure
    FROM runs WHERE id = ? AND agent = ?`;
  const [found] = yield* select<{ mode: Mode; erasure: string | null }>(
    sql(query, `${DECISIONS.prefix}/${agent}/`, run, agent),
  );
  return {
    action: found?.mode === "live" ? id : undefined,
    erasedBy: found?.erasure ? (JSON.parse(found.erasure) as { by: string }).by : undefined,
  };
}

/** Records what the system of record said, and gives whether the write has been erased. A recheck records again. */
export function recordFinding(ledger: Ledger, id: string, { reasons, detail, ...judged }: Judged): Promise<boolean> {
  return ledger.transact(namedAccess(`write/${id}`, judged.finding === "REFUTED"), function* () {
    const stream = writeStream(ledger, id);
    yield* refresh(stream);
    yield* stream.append([{ type: "found", ...judged, payload: { reasons, detail } }]);
    return stream.isErased;
  });
}

export function* loadWrites(ledger: Ledger, ids: readonly string[]): Work<WriteRecord[]> {
  const streams = ids.map((id) => writeStream(ledger, id));
  yield* loadAll(streams);
  return streams.map(({ state }) => state);
}

/** Which of these writes have been erased. */
export function* erasedWrites(ids: readonly string[]): Work<Set<string>> {
  const prefix = `${WRITE.prefix}/`;
  const names = ids.map((id) => prefix + id);
  const rows = yield* select<{ stream: string }>(
    sql(`SELECT stream FROM events WHERE stream IN (?) AND ${IS_ERASURE}`, names),
  );
  return new Set(rows.map(({ stream }) => stream.slice(prefix.length)));
}

/** An agent's newest writes. */
export function* latestWrites(ledger: Ledger, agent: string, limit: number): Work<WriteRecord[]> {
  const query = sql("SELECT id FROM writes WHERE agent = ? ORDER BY at DESC, id DESC LIMIT ?", agent, limit);
  return yield* loadWrites(
    ledger,
    (yield* select<{ id: string }>(query)).map(({ id }) => id),
  );
}

/** The findings that join the given runs. */
export function* findingsOf(agent: string, runs: readonly string[]): Work<(WriteFinding & { readonly run: string })[]> {
  type Found = { id: string; at: number; run: string; action: string; finding: Finding; recheck: Recheck | null };
  const query = "SELECT id, at, run, action, finding, recheck FROM writes WHERE agent = ? AND run IN (?)";
  const rows = runs.length > 0 ? yield* select<Found>(sql(query, agent, runs)) : [];
  return rows.map((row) => ({ ...row, recheck: row.recheck ?? undefined }));
}

export interface FindingCount {
  readonly finding: Finding;
  readonly recheck: Recheck | null;
  readonly count: number;
}

/** Counts of the writes since a time that join no action. */
export function* unjoinedFindings(agent: string, since: number): Work<FindingCount[]> {
  const query = `SELECT finding, recheck, count(*) AS count FROM writes
    WHERE agent = ? AND run IS NULL AND at >= ? GROUP BY finding, recheck`;
  return yield* select<FindingCount>(sql(query, agent, since));
}
