import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { type ErrorCode, messageOf, ShadowgateError } from "../../base/errors.ts";
import { ENDPOINTS } from "./endpoints.ts";
import { ErrorReply } from "./messages.ts";

type Endpoints = typeof ENDPOINTS;
export type EndpointName = keyof Endpoints;
export type ReplyTo<Name extends EndpointName> = z.infer<Endpoints[Name]["output"]>;

export interface Envelope<Name extends EndpointName> {
  readonly to: Name;
  readonly agent: string;
  /** The run, action or case that the path names. */
  readonly id?: string;
  readonly body: z.infer<Endpoints[Name]["input"]>;
}

/** An error that the server answered with. */
export class ServerError extends ShadowgateError {
  /** The action that a call was found to repeat. */
  readonly action: string | undefined;
  /** The request was sent more than once, so the server may have already answered an earlier copy. */
  readonly wasResent: boolean;

  constructor({ code, message, action }: z.infer<typeof ErrorReply>["error"], wasResent: boolean) {
    super(code === "fault" ? "ledger_unavailable" : (code as ErrorCode), message);
    this.action = action;
    this.wasResent = wasResent;
  }
}

/** The most that one message may take, resends included. */
const TIMEOUT_MS = 30_000;
const RESEND_AFTER_MS = [50, 250, 1_000];
/** These report work that has been done, so they outwait a restart of the server. */
const PERSISTENT: readonly EndpointName[] = ["settle", "finish"];
/** The server has lost its ledger, or a proxy has lost the server. */
const AWAY = [502, 503, 504];

/** Sends the protocol's messages to a server. Every one is safe to send again, so one that gets no answer is. */
export class HttpClient {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  #isClosed = false;

  constructor(url: unknown, token: unknown) {
    // Neither is quoted in an error, since either may hold a credential.
    const parsed = typeof url === "string" && URL.canParse(url) ? new URL(url) : undefined;
    if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password || parsed.search) {
      throw new ShadowgateError("invalid_input", "`url` must be an http or https URL, with no password or query", {
        help: "give the address that `shadowgate serve` prints, such as http://127.0.0.1:7420",
      });
    }
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new ShadowgateError("invalid_input", "`token` is missing, or is not a token", {
        help: "`shadowgate token create NAME --role agent --agent AGENT` makes one",
      });
    }
    this.#url = parsed.origin + parsed.pathname.replace(/\/$/, "");
    this.#headers = { authorization: `Bearer ${token.trim()}`, "content-type": "application/json" };
  }

  close(): void {
    this.#isClosed = true;
  }

  /** Gives the server's reply, or throws its error. With no answer that can be understood, it throws `ledger_unavailable`. */
  async send<Name extends EndpointName>(message: Envelope<Name>): Promise<ReplyTo<Name>> {
    if (this.#isClosed) throw new ShadowgateError("ledger_unavailable", "the gate is closed");
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const [url, request] = this.#encode(message);
    for (let resends = 0; ; resends++) {
      const pause = RESEND_AFTER_MS[resends] ?? (PERSISTENT.includes(message.to) ? RESEND_AFTER_MS.at(-1) : undefined);
      const answer = await fetch(url, { ...request, signal })
        .then(readAnswer)
        .catch(asError);
      const isAway = answer instanceof Error || AWAY.includes(answer.status);
      if (!isAway || pause === undefined || signal.aborted || this.#isClosed)
        return this.#decode(message.to, answer, resends > 0);
      await sleep(pause);
    }
  }

  #encode({ to, agent, id = "", body }: Envelope<EndpointName>): [string, RequestInit] {
    const { method, path } = ENDPOINTS[to];
    const url = `${this.#url}/v1/agents/${segment(agent)}${path.replace(/{\w+}/, () => segment(id))}`;
    // Following a redirect would give the call's arguments to whichever host it names.
    const request = { method: method.toUpperCase(), headers: this.#headers, redirect: "manual" } as const;
    if (method !== "get") return [url, { ...request, body: JSON.stringify(body) }];
    const given = Object.entries(body as Query).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, String(value)]],
    );
    return [`${url}?${new URLSearchParams(Object.fromEntries(given)).toString()}`, request];
  }

  #decode<Name extends EndpointName>(to: Name, answer: HttpAnswer | Error, wasResent: boolean): ReplyTo<Name> {
    if (answer instanceof Error)
      throw this.#unavailable(`did not answer: ${messageOf(answer.cause ?? answer)}`, answer);
    if (answer.status === 200) {
      const reply = ENDPOINTS[to].output.safeParse(answer.body);
      if (reply.success) return reply.data as ReplyTo<Name>;
    }
    const failure = ErrorReply.safeParse(answer.body);
    if (failure.success) throw new ServerError(failure.data.error, wasResent);
    throw this.#unavailable(`gave an answer that is not Shadowgate's, with the status ${answer.status}`);
  }

  #unavailable(problem: string, cause?: unknown): ShadowgateError {
    return new ShadowgateError("ledger_unavailable", `the server at ${this.#url} ${problem}`, { cause });
  }
}

type Query = Record<string, string | number | undefined>;

interface HttpAnswer {
  readonly status: number;
  /** Absent if it was not JSON. */
  readonly body?: unknown;
}

async function readAnswer(response: Response): Promise<HttpAnswer> {
  const { status } = response;
  const text = await response.text();
  try {
    return { status, body: JSON.parse(text) };
  } catch {
    return { status };
  }
}

function asError(error: unknown): Error {
  return error instanceof Error ? error : new Error(String(error));
}

function segment(name: string): string {
  // A URL parser takes these for steps along the path, however they are escaped.
  if (name === "." || name === "..") throw new ShadowgateError("invalid_input", `\`${name}\` cannot be put in a URL`);
  return encodeURIComponent(name);
}
