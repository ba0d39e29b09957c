import { digest } from "../base/digest.ts";
import { messageOf } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { type Intent, type Mark, type Reply, replyOf, unreadable } from "../findings/facts.ts";
import type { Answer } from "../findings/fhir/intent.ts";
import { type Request, stepsOf } from "../findings/request.ts";
import type { Wording } from "../findings/wording.ts";
import { causeOf } from "./cause.ts";
import { BodyCopy } from "./http/body.ts";
import type { Passage } from "./http/connection.ts";
import { type Head, headersOf } from "./http/framer.ts";
import { splitTarget } from "./http/target.ts";
import type { Entry, Journal } from "./journal.ts";
import { WATCH_LIMITS } from "./limits.ts";
import type { Looks } from "./looks.ts";
import type { Protocol } from "./system.ts";

export interface WriteContext {
  readonly holdMs: number;
  readonly wording: Wording;
  readonly looks: Looks;
  readonly protocol: Protocol;
  readonly journal: Journal;
  /** The request has been read, so it can be told whether it is a retry. */
  onRequest(write: Write, request: Request): Promise<void>;
}

/** One write, from its first byte to the end of its reply. */
export class Write implements Passage {
  readonly ready: Promise<void>;
  readonly entry: Entry;
  /** Until its own look is taken, the last one before it arrived. */
  baseline: Mark;
  /** Why nothing can be shown of it either way. */
  blind: string | undefined;
  intent: Intent = unreadable("the request never ended");
  /** A digest of the body and the `Idempotency-Key`. */
  fingerprint = "";
  /** Set once the reply has ended and has been read. */
  ending: { readonly reply: Reply; readonly mark: Mark; readonly at: number } | undefined;

  readonly #context: WriteContext;
  readonly #head: Head;
  readonly #headers: ReadonlyMap<string, string>;
  readonly #body = new BodyCopy();
  readonly #replyBody = new BodyCopy();
  readonly #timeout = setTimeout(() => this.responseEnd(), WATCH_LIMITS.reply).unref();
  #held: Promise<void>;
  #understood: Promise<void> | undefined;
  #replyHead: Head | undefined;
  #plan: ((answer?: Answer) => Intent) | undefined;
  #isOver = false;

  constructor(head: Head, context: WriteContext) {
    this.#context = context;
    this.#head = head;
    this.#headers = headersOf(head);
    this.baseline = context.looks.latest;
    const key = this.#headers.get("idempotency-key");
    const began = performance.now();
    this.entry = context.journal.note(head.method, context.wording.path(splitTarget(head.target)[0]), key);
    this.entry.heldMs = performance.now() - began;
    this.ready = this.#begin(this.entry.noted);
    this.#held = this.ready;
  }

  isSameRequest(other: Write): boolean {
    return this.fingerprint === other.fingerprint && this.#head.target === other.#head.target;
  }

  requestBody(part: Buffer): void {
    this.#body.add(part);
  }

  requestEnd(problem?: string): Promise<void> {
    if (problem !== undefined) this.intent = unreadable(`the request could not be read: ${problem}`);
    else if (!this.#isOver) this.#held = this.ready.then(() => this.#understand());
    return this.#held;
  }

  responseHead(head: Head): void {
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
    void this.#end(this.#context.looks.latest);
  }

  /** Waits for some work as long as `hold_ms` has left. Work that fails or comes late leaves the write blind. */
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
      this.blind ??= `${what}: ${causeOf(error)}`;
      return undefined;
    } finally {
      clearTimeout(timer);
      this.entry.heldMs += performance.now() - began;
    }
  }

  /** The note and the baseline are made side by side. Each is waited for even if the other fails. */
  async #begin(noted: Promise<unknown>): Promise<void> {
    const pinned = this.#context.looks.pin();
    pinned.catch(() => {});
    await this.#hold(noted, "the write could not be noted in the ledger first");
    this.baseline = (await this.#hold(pinned, "there is no baseline")) ?? this.baseline;
  }

  async #understand(): Promise<void> {
    const planned = this.#planned();
    // What a late plan expects still explains changes, so that other writes are not blamed for them.
    this.#understood = planned.catch(() => {});
    await this.#hold(planned, "there is no baseline");
  }

  async #planned(): Promise<void> {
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

  async #request(): Promise<Request> {
    const [path, query] = splitTarget(this.#head.target);
    const steps = stepsOf(path).map(decodeURIComponent);
    const body = await this.#body.read(this.#headers).catch((error: unknown) => {
      throw new Error(`its body cannot be checked, because ${messageOf(error)}`);
    });
    return { method: this.#head.method, steps, query, headers: this.#headers, body };
  }

  async #end(mark: Mark): Promise<void> {
    await this.#held;
    await this.#understood;
    const head = this.#replyHead;
    const headers = head ? headersOf(head) : new Map<string, string>();
    // A reply that cannot be read only leaves its records unnamed.
    const body: Json = await this.#replyBody.read(headers).catch(() => null);
    const location = headers.get("location") ?? headers.get("content-location");
    try {
      this.intent = this.#plan?.({ status: head?.status, location, body }) ?? this.intent;
    } catch (error) {
      this.blind ??= `the check itself failed: ${causeOf(error)}`;
    }
    this.ending = { reply: replyOf(head?.status), mark: Math.max(mark, this.baseline), at: performance.now() };
  }
}
