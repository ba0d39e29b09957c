import { ShadowgateError } from "../../base/errors.ts";
import {
  now,
  type Put,
  putAll,
  type Row,
  select,
  selectAll,
  sql,
  type TableSpec,
  type Work,
  write,
} from "../stores/store.ts";
import { breakIn, EVENTS, type Event, type EventRow, genesis, type Head, isErasure, seal, unseal } from "./chain.ts";
import { latest, type Projection, tableOf } from "./projections.ts";
import { PRUNED_TABLES, prunedEvents } from "./tombstone.ts";
import { readingEvents } from "./witness.ts";

/** Where an event stands. */
export interface Position {
  readonly ledger: string;
  readonly stream: string;
  readonly seq: number;
  readonly at: number;
  /** The hash of the event before it. */
  readonly previous: string;
}

/** A kind of stream: how its events add up to a state, and which projection rows each one changes. */
export interface StreamKind<State, E extends Event> {
  /** Stream names are `prefix/key`. */
  readonly prefix: string;
  initial(key: string): State;
  apply(state: State, event: E, position: Position): readonly Projection[];
}

export type AnyStream = Stream<unknown, never>;

interface HeadRow extends Head {
  readonly stream: string;
}

export const LEDGER_ID = sql("SELECT id FROM ledger");

const HEADS_WHERE = "SELECT stream, seq, hash FROM streams WHERE stream";
const HEADS: TableSpec = { name: "streams", key: ["stream"], changing: ["seq", "hash"] };

/**
 * One hash-chained stream, and the state that its events add up to. The state is never trusted across transactions:
 * `refresh` compares heads first, and every event it then reads is checked against the chain. So a stream may be kept
 * between steps, and a step costs only what is new.
 */
export class Stream<State, E extends Event> {
  readonly name: string;
  state: State;
  head: Head;
  #ledgerId: string;
  #isErased = false;
  readonly #kind: StreamKind<State, E>;
  readonly #key: string;

  constructor(ledgerId: string, kind: StreamKind<State, E>, key: string) {
    this.name = `${kind.prefix}/${key}`;
    this.#ledgerId = ledgerId;
    this.#kind = kind;
    this.#key = key;
    this.state = kind.initial(key);
    this.head = genesis(ledgerId, this.name);
  }

  get isErased(): boolean {
    return this.#isErased;
  }

  /**
   * Appends events, and updates the projections with them. The stream must be new, or refreshed in this transaction.
   * Once it has been erased, events are appended without their payloads.
   */
  *append(events: readonly E[]): Work<void> {
    if (events.length === 0) return;
    const at = yield* now();
    const rows: Put[] = [];
    const projections: Projection[] = [];
    for (const given of events) {
      const event = this.#isErased ? { ...given, payload: undefined } : given;
      const row = seal(this.name, this.head, at, event);
      projections.push(...this.#apply(event, row));
      rows.push({ table: EVENTS, row: row as EventRow & Row });
    }
    rows.push({ table: HEADS, row: { stream: this.name, seq: this.head.seq, hash: this.head.hash } });
    for (const projection of latest(projections)) rows.push({ table: tableOf(projection), row: projection.row });
    yield* putAll(rows);
  }

  /** Moves to a stored head, reading only the events since the last time where that is sound. */
  *catchUp(stored: Head | undefined): Work<void> {
    const from = this.head;
    if (stored ? stored.hash === from.hash : from.seq === 0) return;
    const query = "SELECT * FROM events WHERE stream = ? AND seq > ? ORDER BY seq";
    if (stored && from.seq > 0) {
      const rows = yield* select<EventRow>(readingEvents(sql(query, this.name, from.seq)));
      // Another transaction of this process may have got here first.
      if (this.head.hash === stored.hash) return;
      if (this.head === from && breakIn(rows, from, stored) === undefined && !rows.some(isErasure)) {
        for (const row of rows) this.#apply(unseal(row) as E, row);
        return;
      }
    }
    // Start again: our own append was rolled back, payloads were erased, or the ledger was changed behind our back,
    // perhaps for another one.
    const [rows, [header]] = (yield* selectAll<unknown>([readingEvents(sql(query, this.name, 0)), LEDGER_ID])) as [
      EventRow[],
      { id: string }[],
    ];
    this.#ledgerId = header?.id ?? this.#ledgerId;
    this.rebuild(rows, stored);
  }

  /** Folds a whole stream, and gives the projection rows that it should have. */
  rebuild(rows: readonly EventRow[], stored: Head | undefined): readonly Projection[] {
    const start = genesis(this.#ledgerId, this.name);
    const pruned = prunedEvents(rows, start);
    const problem = breakIn([...pruned, ...rows], start, stored ?? start);
    if (problem) {
      throw new ShadowgateError("ledger_corrupt", `${this.name}: ${problem}`, {
        help: "run `shadowgate ledger verify` to see all the damage",
      });
    }
    this.state = this.#kind.initial(this.#key);
    this.head = start;
    this.#isErased = false;
    const apply = (row: EventRow): readonly Projection[] => this.#apply(unseal(row) as E, row);
    return [...pruned.flatMap(apply).filter(({ table }) => !PRUNED_TABLES.has(table)), ...rows.flatMap(apply)];
  }

  #apply(event: E, { seq, at, hash }: EventRow): readonly Projection[] {
    const position = { ledger: this.#ledgerId, stream: this.name, seq, at, previous: this.head.hash };
    this.head = { seq, hash };
    this.#isErased ||= event.type === "erased";
    return this.#kind.apply(this.state, event, position);
  }
}

/** Brings streams up to date within the current transaction. */
export function* refresh(...streams: readonly AnyStream[]): Work<void> {
  const heads = yield* readHeads(streams);
  for (const stream of streams) yield* stream.catchUp(heads.get(stream.name));
}

/** The stored heads of streams, by name. */
export function* readHeads(streams: readonly AnyStream[]): Work<Map<string, Head>> {
  const names = streams.map(({ name }) => name);
  const [first = "", second = first] = names;
  // A list costs more to pass than the lookups themselves, and a single step has at most two.
  const query = names.length > 2 ? sql(`${HEADS_WHERE} IN (?)`, names) : sql(`${HEADS_WHERE} IN (?, ?)`, first, second);
  return new Map((yield* select<HeadRow>(query)).map((head) => [head.stream, head]));
}

export interface StoredStream {
  readonly head: Head | undefined;
  readonly rows: EventRow[];
}

/** The stored form of many streams, in one round trip. A stream with no trace in the ledger is left out. */
export function* readStreams(names: readonly string[]): Work<Map<string, StoredStream>> {
  const [heads, events] = (yield* selectAll<unknown>([
    sql("SELECT * FROM streams WHERE stream IN (?)", names),
    readingEvents(sql("SELECT * FROM events WHERE stream IN (?) ORDER BY stream, seq", names)),
  ])) as [HeadRow[], EventRow[]];
  const stored = new Map<string, StoredStream>(heads.map((head) => [head.stream, { head, rows: [] }]));
  for (const row of events) {
    if (!stored.has(row.stream)) stored.set(row.stream, { head: undefined, rows: [] });
    stored.get(row.stream)?.rows.push(row);
  }
  return stored;
}

/** Loads many streams from their start. */
export function* loadAll(streams: readonly AnyStream[]): Work<void> {
  if (streams.length === 0) return;
  const stored = yield* readStreams(streams.map(({ name }) => name));
  for (const stream of streams) {
    const found = stored.get(stream.name);
    if (found) stream.rebuild(found.rows, found.head);
  }
}

/** Removes a stream's payloads. The `erased` event is what lets the chain verify without them. */
export function* erasePayloads<E extends Event>(
  stream: Stream<unknown, E>,
  erased: E & { type: "erased" },
): Work<void> {
  yield* write(sql("UPDATE events SET payload = NULL WHERE stream = ?", stream.name));
  yield* stream.append([erased]);
}
