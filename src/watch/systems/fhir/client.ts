import { messageOf } from "../../../base/errors.ts";
import { isObject, type JsonObject } from "../../../base/json.ts";
import { objectsAt, textAt } from "../../../findings/intent/fhir/resource.ts";

/** Requests at once. With fewer, the checks fall behind a dozen busy writers. */
export const FHIR_CONCURRENCY = 48;
const TIMEOUT_MS = 15_000;
const MOST_PAGES = 200;
const MOST_MATCHES = 50;

/** The server answered, and not with a success. */
export class FhirStatusError extends Error {
  readonly status: number;

  constructor(status: number, what: string) {
    super(`the server answered ${status} for ${what}`);
    this.status = status;
  }
}

interface Fetched {
  readonly body: JsonObject;
  /** The server's time, or NaN. */
  readonly date: number;
}

/** There is more to read than one check may. */
export class TooManyPagesError extends Error {}

/** Reads a FHIR server. It has no way to write. No message quotes a query, which may hold a patient's details. */
export class FhirClient {
  readonly base: string;
  readonly #headers: Record<string, string>;

  constructor(base: string, token: string | undefined) {
    this.base = base;
    this.#headers = {
      accept: "application/fhir+json",
      // Some servers cache searches, and most ignore a parameter that they do not know unless told otherwise.
      "cache-control": "no-cache",
      prefer: "handling=strict",
      ...(token !== undefined && { authorization: `Bearer ${token.replace(/^Bearer /, "")}` }),
    };
  }

  get(path: string): Promise<Fetched> {
    return this.#fetch(new URL(`${this.base}/${path}`));
  }

  /** A record, or nothing if it does not exist or has been deleted. */
  async read(path: string): Promise<JsonObject | undefined> {
    return this.get(path).then(
      ({ body }) => body,
      (error: unknown) => {
        if (error instanceof FhirStatusError && (error.status === 404 || error.status === 410)) return undefined;
        throw error;
      },
    );
  }

  /** The first matches of a search: enough to tell none, one and several apart. */
  async search(path: string): Promise<JsonObject[]> {
    const matches: JsonObject[] = [];
    for await (const { resource } of this.entries(path)) {
      const isMatch = isObject(resource) && path.startsWith(`${textAt(resource, "resourceType")}?`);
      if (isMatch && matches.push(resource) >= MOST_MATCHES) break;
    }
    return matches;
  }

  /** The entries of a search or a history, by the server's own paging links. */
  async *entries(path: string): AsyncGenerator<JsonObject> {
    let url = new URL(`${this.base}/${path}`);
    for (let pages = 0; pages < MOST_PAGES; pages += 1) {
      const { body: bundle } = await this.#fetch(url);
      if (bundle.resourceType !== "Bundle") throw new Error("the server answered a search with no Bundle");
      yield* objectsAt(bundle, "entry");
      const next = textAt(
        objectsAt(bundle, "link").find(({ relation }) => relation === "next"),
        "url",
      );
      if (next === undefined) return;
      url = new URL(next, url);
      // The token goes with every request, so it must not follow a link to anywhere else.
      if (url.origin !== new URL(this.base).origin) throw new Error("a paging link leads to another server");
    }
    throw new TooManyPagesError(`a result has more than ${MOST_PAGES} pages`);
  }

  async #fetch(url: URL): Promise<Fetched> {
    const what = `\`${url.pathname}\``;
    const init = { headers: this.#headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) } as const;
    const response = await fetch(url, init).catch((error: Error) => {
      throw new Error(
        error.name === "TypeError" && !error.cause ? "the request could not be made" : messageOf(error.cause ?? error),
      );
    });
    const body: unknown = await response.json().catch(() => undefined);
    if (!response.ok) throw new FhirStatusError(response.status, what);
    if (!isObject(body)) throw new Error(`the server answered with no JSON for ${what}`);
    return { body, date: Date.parse(response.headers.get("date") ?? "") };
  }
}
