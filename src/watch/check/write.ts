import { digest } from "../../base/digest.ts";
import { messageOf } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { type Intent, type ReplyKind, replyOf, unreadable } from "../../findings/intent/intent.ts";
import { type ServiceResponse, segmentsOf, type WriteRequest } from "../../findings/intent/request.ts";
import type { SnapshotId } from "../../findings/records.ts";
import type { SafeFormatter } from "../../findings/wording/formatter.ts";
import { causeOf } from "../cause.ts";
import { WATCH_LIMITS } from "../limits.ts";
import { BodyCopy } from "../relay/body.ts";
import type { WriteTap } from "../relay/connection.ts";
import { headersOf, type MessageHead } from "../relay/framer.ts";
import { splitTarget } from "../relay/request-line.ts";
import type { Journal, JournalEntry } from "../results/journal.ts";
import type { ServiceProtocol } from "../systems/system.ts";
import type { SnapshotQueue } from "./snapshots.ts";

export interface WriteContext {
  readonly holdMs: number;
  readonly formatter: SafeFormatter;
  readonly snapshots: SnapshotQueue;
  readonly protocol: ServiceProtocol;
  readonly journal: Journal;
  /** The request has been read, so it can be told whether it is a retry. */
  onRequest(write: WatchedWrite, request: WriteRequest): Promise<void>;
}

/** One write, from its first byte to the end of its reply. */
export class WatchedWrite implements WriteTap {
  readonly ready: Promise<void>;
  readonly entry: JournalEntry;
  /** Until its own snapshot is taken, the last one before it arrived. */
  baseline: SnapshotId;
  /** Why it can be neither confirmed nor refuted, if so. */
  unverifiableReason: string | undefined;
  intent: Intent = unreadable("the request never ended");
  /** A digest of the body and the `Idempotency-Key`. */
  fingerprint = "";
  /** Set once the reply has ended and has been read. */
  ending: { readonly reply: ReplyKind; readonly snapshotId: SnapshotId; readonly at: number } | undefined;

  readonly #context: WriteContext;
  readonly #head: MessageHead;
  readonly #headers: ReadonlyMap<string, string>;
  readonly #body = new BodyCopy();
  readonly #replyBody = new BodyCopy();
  readonly #timeout = setTimeout(() => this.responseEnd(), WATCH_LIMITS.reply).unref();
  #forwardable: Promise<void>;
  #planSettled: Promise<void> | undefined;
  #replyHead: MessageHead | undefined;
  #plan: ((response?: ServiceResponse) => Intent) | undefined;
  #isOver = false;

  constructor(head: MessageHead, context: WriteContext) {
    this.#context = context;
    this.#head = head;
    this.#headers = headersOf(head);
    this.baseline = context.snapshots.latest;
    const key = this.#headers.get("idempotency-key");
    const began = performance.now();
    this.entry = context.journal.note(head.method, context.formatter.path(splitTarget(head.target)[0]), key);
    this.entry.heldMs = performance.now() - began;
    this.ready = this.#begin(this.entry.noted);
    this.#forwardable = this.ready;
  }

  isSameRequest(other: WatchedWrite): boolean {
    return this.fingerprint === other.fingerprint && this.#head.target === other.#head.target;
  }

  requestBody(part: Buffer): void {
    this.#body.add(part);
  }

  requestEnd(problem?: string): Promise<void> {
    if (problem !== undefined) this.intent = unreadable(`the request could not be read: ${problem}`);
    else if (!this.#isOver) this.#forwardable = this.ready.then(() => this.#planWithinHold());
    return this.#forwardable;
  }

  responseHead(head: MessageHead): void {
    this.#replyHead = head;
    this.entry.status = head.status;
  }

  responseBody(part: Buffer): void {
    if (this.#context.protocol.readsReplies) this.#replyBody.add(part);
  }

  responseEnd(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    clearTimeout(this.#timeout);
    void this.#end(this.#context.snapshots.latest);
  }

  /** Waits for work for as long as `hold_ms` has left. Work that fails or is late makes the write unverifiable. */
  async #hold<T>(work: Promise<T>, what: string): Promise<T | undefined> {
    const { holdMs } = this.#context;
    const began = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const expiry = new Promise<never>((_, reject) => {
      const late = (): void => reject(new Error(`it took longer than the ${holdMs} ms of \`hold_ms\``));
      timer = setTimeout(late, Math.max(0, holdMs - this.entry.heldMs));
    });
    try {
      return await Promise.race([work, expiry]);
    } catch (error) {
      this.unverifiableReason ??= `${what}: ${causeOf(error)}`;
      return undefined;
    } finally {
      clearTimeout(timer);
      this.entry.heldMs += performance.now() - began;
    }
  }

  /** The note and the baseline are made side by side. Each is waited for even if the other fails. */
  async #begin(noted: Promise<unknown>): Promise<void> {
    const taking = this.#context.snapshots.takeBaseline();
    taking.catch(() => {});
    await this.#hold(noted, "the write could not be noted in the ledger first");
    this.baseline = (await this.#hold(taking, "there is no baseline")) ?? this.baseline;
  }

  async #planWithinHold(): Promise<void> {
    const planned = this.#makePlan();
    // What a late plan expects still explains changes, so that other writes are not blamed for them.
    this.#planSettled = planned.catch(() => {});
    await this.#hold(planned, "there is no baseline");
  }

  async #makePlan(): Promise<void> {
    const request = await this.#request().catch((error: unknown) => {
      this.intent = unreadable(`the request could not be read: ${causeOf(error)}`);
    });
    if (!request) return;
    this.intent = unreadable("the request could not be matched to a contract");
    this.#plan = await this.#context.protocol.plan(request);
    this.intent = this.#plan();
    this.fingerprint = digest([request.body, this.#headers.get("idempotency-key")]);
    await this.#context.onRequest(this, request);
  }

  async #request(): Promise<WriteRequest> {
    const [path, query] = splitTarget(this.#head.target);
    const segments = segmentsOf(path).map(decodeURIComponent);
    const body = await this.#body.read(this.#headers).catch((error: unknown) => {
      throw new Error(`its body cannot be checked, because ${messageOf(error)}`);
    });
    return { method: this.#head.method, segments, query, headers: this.#headers, body };
  }

  async #end(snapshotId: SnapshotId): Promise<void> {
    await this.#forwardable;
    await this.#planSettled;
    const head = this.#replyHead;
    const headers = head ? headersOf(head) : new Map<string, string>();
    // A reply that cannot be read only leaves its records unnamed.
    const body: Json = await this.#replyBody.read(headers).catch(() => null);
    const location = headers.get("location") ?? headers.get("content-location");
    try {
      this.intent = this.#plan?.({ status: head?.status, location, body }) ?? this.intent;
    } catch (error) {
      this.unverifiableReason ??= `the check itself failed: ${causeOf(error)}`;
    }
    this.ending = {
      reply: replyOf(head?.status),
      snapshotId: Math.max(snapshotId, this.baseline),
      at: performance.now(),
    };
  }
}
