import { randomUUID } from "node:crypto";
import { sha256 } from "../../base/digest.ts";
import type { TableSpec } from "../stores/store.ts";

export const EVENTS: TableSpec = { name: "events", key: ["stream", "seq"] };

/** What is appended to a stream. Whatever may be personal goes in `payload`, which `erase` can remove. */
export interface Event {
  readonly type: string;
  readonly payload?: object;
}

export interface Head {
  readonly seq: number;
  readonly hash: string;
}

/** An event as stored. Hashes cover the stored text, so no later way of writing JSON can change them. */
export interface EventRow extends Head {
  readonly stream: string;
  readonly at: number;
  readonly body: string;
  /** The digest of `payload`. It stays when the payload is erased. */
  readonly digest: string | null;
  /** JSON of `[salt, payload]`. The salt keeps an erased payload from being guessed through its digest. */
  readonly payload: string | null;
}

/** The head of an empty stream. It ties the chain to one stream of one ledger. */
export function genesis(ledgerId: string, stream: string): Head {
  return { seq: 0, hash: sha256(`${ledgerId}\n${stream}`) };
}

export function seal(stream: string, previous: Head, at: number, event: Event): EventRow {
  const content = event.payload;
  const body = JSON.stringify({ ...event, payload: undefined });
  const payload = content ? JSON.stringify([randomUUID(), content]) : null;
  const digest = payload && sha256(payload);
  const seq = previous.seq + 1;
  return { stream, seq, at, body, digest, payload, hash: link(previous.hash, seq, at, digest, body) };
}

export function unseal({ body, payload }: EventRow): Event {
  const event = JSON.parse(body) as { type: string; payload?: object };
  if (payload !== null) event.payload = (JSON.parse(payload) as [string, object])[1];
  return event;
}

export function link(previous: string, seq: number, at: number, digest: string | null, body: string): string {
  return sha256(`${previous}\n${seq}\n${at}\n${digest ?? "-"}\n${body}`);
}

export function isErasure({ body }: EventRow): boolean {
  return body.includes('"erased"') && (JSON.parse(body) as Event).type === "erased";
}

/** Why these rows are not an unbroken chain from `start` to `end`, if they are not. */
export function breakIn(rows: readonly EventRow[], start: Head, end: Head): string | undefined {
  let previous = start;
  let firstRemoved: number | undefined;
  for (const row of rows) {
    const { seq, at, digest, payload, body } = row;
    if (seq !== previous.seq + 1) return `event ${previous.seq + 1} is missing`;
    if (row.hash !== link(previous.hash, seq, at, digest, body)) return `event ${seq} was changed`;
    if (payload !== null && sha256(payload) !== digest) return `the payload of event ${seq} was changed`;
    if (payload === null && digest !== null) firstRemoved ??= seq;
    if (firstRemoved !== undefined && isErasure(row)) firstRemoved = undefined;
    previous = row;
  }
  if (firstRemoved !== undefined) return `the payload of event ${firstRemoved} was removed`;
  if (previous.seq < end.seq) return `event ${previous.seq + 1} is missing`;
  return previous.seq === end.seq && previous.hash === end.hash ? undefined : "its recorded head is not its last event";
}
