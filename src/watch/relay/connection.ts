import type { Socket } from "node:net";
import { Framer, type MessageHead, type Piece } from "./framer.ts";

/** Follows one write through the relay. No method may throw, and each promise settles within `hold_ms`. */
export interface WriteTap {
  /** The first byte may be forwarded. */
  readonly ready: Promise<void>;
  requestBody(part: Buffer): void;
  /** The last byte may be forwarded. With a `problem`, the request was not read to its end. */
  requestEnd(problem?: string): Promise<void>;
  responseHead(head: MessageHead): void;
  responseBody(part: Buffer): void;
  /** The reply has ended, or never will. */
  responseEnd(): void;
}

export interface TrafficTap {
  /** Starts to follow a request, unless it is a read. */
  request(head: MessageHead): WriteTap | undefined;
  /** Bytes that cannot be read as a request, and so may be a write. */
  unreadable(raw: Buffer, problem: string): WriteTap;
}

export interface UpstreamRoute {
  connect(onData: (chunk: Buffer) => void): Socket;
  /** Replaces the `Host` header: the one edit that is ever made. */
  readonly host?: string;
  /** How long an unfinished head may be kept back. */
  readonly headTimeoutMs: number;
}

interface Exchange {
  readonly method: string;
  readonly writeTap?: WriteTap;
}

const UPGRADED = "the connection was upgraded to another protocol";

/** Relays one client's bytes to the upstream and back, and reads a copy of them. It never writes a byte of its own. */
export class RelayConnection {
  readonly #client: Socket;
  readonly #route: UpstreamRoute;
  readonly #tap: TrafficTap;
  readonly #requests = new Framer();
  readonly #responses = new Framer((head) => this.#hasBody(head));
  /** What the client has sent that is not yet forwarded, because a write is being delayed. */
  readonly #queue: Piece[] = [];
  /** Requests whose replies have not ended, oldest first. */
  readonly #exchanges: Exchange[] = [];
  #upstream: Socket | undefined;
  #sending: WriteTap | undefined;
  #isHolding = false;
  #isInterim = false;
  #clientEnded = false;
  #isDraining = false;
  /** Why replies can no longer be paired with requests. */
  #unpairedReason: string | undefined;
  /** The upstream has spoken since the client's last unreadable bytes, so more of them count as another write. */
  #isNewTurn = true;
  #stall: NodeJS.Timeout | undefined;

  constructor(client: Socket, route: UpstreamRoute, tap: TrafficTap) {
    this.#client = client;
    this.#route = route;
    this.#tap = tap;
    client.on("data", (chunk: Buffer) => this.#fromClient(chunk));
    client.on("end", () => this.#endOfClient());
    client.on("drain", () => this.#upstream?.resume());
    // A `close` always follows, and is handled there.
    client.on("error", () => {});
    client.on("close", () => {
      this.#endOfClient();
      if (this.#exchanges.some(({ writeTap }) => writeTap) || this.#isHolding) this.#upstream?.resume();
      else this.#upstream?.destroy();
    });
  }

  /** Closes as soon as no request is under way. */
  drain(): void {
    this.#isDraining = true;
    if (this.#exchanges.length > 0 || this.#isHolding) return;
    this.#client.destroySoon();
  }

  destroy(): void {
    this.#client.destroy();
    this.#upstream?.destroy();
  }

  #fromClient(chunk: Buffer): void {
    this.#requests.push(chunk, this.#enqueue);
    if (this.#requests.isWithholding) {
      this.#stall ??= setTimeout(() => this.#abandon("its headers never ended"), this.#route.headTimeoutMs);
    }
    this.#pump();
  }

  readonly #enqueue = (piece: Piece): void => {
    if (this.#stall) clearTimeout(this.#stall);
    this.#stall = undefined;
    this.#queue.push(piece);
  };

  #abandon(reason: string): void {
    const piece = this.#requests.abandon(reason);
    if (piece.raw.length > 0) this.#enqueue(piece);
    this.#pump();
  }

  #endOfClient(): void {
    this.#clientEnded = true;
    this.#abandon("its headers never ended");
  }

  #pump(): void {
    while (!this.#isHolding) {
      const piece = this.#queue.shift();
      if (!piece) break;
      const hold = this.#observe(piece);
      if (hold) void this.#forwardAfter(hold, piece);
      else this.#forward(piece);
    }
    if (this.#isHolding || this.#upstream?.writableNeedDrain) this.#client.pause();
    else this.#client.resume();
    if (this.#clientEnded && !this.#isHolding) (this.#upstream ?? this.#client).end();
  }

  /** Tells the tap of a piece, and gives what must settle before it is forwarded. */
  #observe({ raw, head, isBody, isLast, broken }: Piece): Promise<void> | undefined {
    if (broken !== undefined) return this.#observeBroken(raw, broken);
    if (head) this.#expect(head.method, this.#tap.request(head));
    const writeTap = this.#sending;
    if (!writeTap) return undefined;
    if (isBody) writeTap.requestBody(raw);
    if (!isLast) return head && writeTap.ready;
    this.#sending = undefined;
    return writeTap.requestEnd();
  }

  /** Records each run of unreadable bytes between two replies as one write. An upgraded connection is one run. */
  #observeBroken(raw: Buffer, problem: string): Promise<void> | undefined {
    if (!this.#sending && !this.#isNewTurn) return undefined;
    this.#isNewTurn = false;
    if (!this.#sending) this.#expect("", this.#tap.unreadable(raw, problem));
    const writeTap = this.#sending;
    this.#sending = undefined;
    return writeTap?.requestEnd(problem);
  }

  #expect(method: string, writeTap: WriteTap | undefined): void {
    this.#sending = writeTap;
    this.#exchanges.push({ method, writeTap });
  }

  async #forwardAfter(hold: Promise<void>, piece: Piece): Promise<void> {
    this.#isHolding = true;
    await hold;
    this.#isHolding = false;
    this.#forward(piece);
    if (this.#unpairedReason !== undefined && !this.#sending) this.#endExchanges();
    this.#pump();
  }

  #forward({ raw, head }: Piece): void {
    const { host } = this.#route;
    this.#upstream ??= this.#connect();
    if (!this.#upstream.writable) return;
    if (head && host) this.#upstream.write(head.text.replace(/(\r\nhost:[ \t]*)[^\r]*/i, `$1${host}`), "latin1");
    else this.#upstream.write(raw);
  }

  /** Connects only once there is something to send, so that a write to a dead upstream is still recorded. */
  #connect(): Socket {
    const upstream = this.#route.connect((chunk) => {
      if (this.#client.writable && !this.#client.write(chunk)) upstream.pause();
      this.#responses.push(chunk, this.#fromUpstream);
      if (this.#client.destroyed && this.#exchanges.length === 0) upstream.destroy();
    });
    upstream.on("drain", () => this.#pump());
    upstream.on("end", () => {
      this.#client.end();
      this.#stopPairing("the upstream closed the connection");
    });
    upstream.on("error", () => {});
    upstream.on("close", () => {
      this.#client.destroySoon();
      this.#stopPairing("the upstream closed the connection");
    });
    return upstream;
  }

  #hasBody({ status }: MessageHead): boolean {
    const method = this.#exchanges[0]?.method;
    const isTunnel = method === "CONNECT" && status < 300;
    return status >= 200 && status !== 204 && status !== 304 && method !== "HEAD" && !isTunnel;
  }

  readonly #fromUpstream = ({ raw, head, isBody, isLast, broken }: Piece): void => {
    if (this.#unpairedReason === UPGRADED) return;
    this.#isNewTurn = true;
    if (broken !== undefined) return this.#stopPairing(broken);
    const exchange = this.#exchanges[0];
    if (head) {
      if (head.status === 101 || (exchange?.method === "CONNECT" && !this.#hasBody(head) && head.status >= 200)) {
        this.#stopPairing(UPGRADED);
        return this.#abandon(UPGRADED);
      }
      this.#isInterim = head.status < 200;
      if (!this.#isInterim) exchange?.writeTap?.responseHead(head);
    }
    if (isBody) exchange?.writeTap?.responseBody(raw);
    if (!isLast || this.#isInterim) return;
    this.#exchanges.shift()?.writeTap?.responseEnd();
    if (this.#isDraining) this.drain();
  };

  #stopPairing(reason: string): void {
    this.#unpairedReason ??= reason;
    this.#endExchanges();
  }

  #endExchanges(): void {
    for (const { writeTap } of this.#exchanges.splice(0)) writeTap?.responseEnd();
    if (this.#isDraining) this.drain();
  }
}
