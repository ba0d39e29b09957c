import { useEffect, useState } from "preact/hooks";
import { type Query, queryString } from "./place.ts";
import { currentToken } from "./session.ts";

const POLL_MS = 3_000;
/** A reading that hangs must show as an error, and not leave old figures looking current. */
const PATIENCE_MS = 15_000;
const CHANGED = "shadowgate:changed";

export class ApiError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function pathOf(agent: string, rest = "", query: Query = {}): string {
  return `v1/agents/${encodeURIComponent(agent)}${rest}${queryString(query)}`;
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { authorization: `Bearer ${currentToken()}`, "content-type": "application/json" };
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw new ApiError("unreachable", "The server cannot be reached.");
  });
  if (response.ok) return response;
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  throw new ApiError(error?.code ?? "fault", error?.message ?? `The server answered ${response.status}.`);
}

/** Changes something, and then has everything on the page read again: even a refusal means that it was out of date. */
export async function change<T>(method: "POST" | "PUT", path: string, body: object): Promise<T> {
  try {
    return (await (await request(path, { method, body: JSON.stringify(body) })).json()) as T;
  } finally {
    dispatchEvent(new Event(CHANGED));
  }
}

export interface Reading<T> {
  /** The last answer. It stays beside an error, so that a dropped connection does not blank the page. */
  readonly data?: T;
  readonly error?: ApiError;
}

/** Keeps reading a path while the page is in view. */
export function useApi<T>(path: string | undefined): Reading<T> {
  const [reading, setReading] = useState<Reading<T> & { readonly path?: string }>({});
  useEffect(() => {
    if (path === undefined) return undefined;
    return poll<T>(path, (next) => setReading((last) => ({ ...(last.path === path && last), ...next, path })));
  }, [path]);
  return reading.path === path ? reading : {};
}

/** One request at a time: a newer one cancels the older, so a late answer never undoes a change. */
function poll<T>(path: string, onReading: (reading: Reading<T>) => void): () => void {
  let current = new AbortController();
  let timer: number | undefined;

  function cancel(): void {
    current.abort();
    clearTimeout(timer);
  }

  function again(): void {
    cancel();
    current = new AbortController();
    const { signal } = current;
    void read<T>(path, signal).then((reading) => {
      if (signal.aborted) return;
      onReading(reading);
      if (!document.hidden) timer = window.setTimeout(again, POLL_MS);
    });
  }

  const triggers = [CHANGED, "visibilitychange"];
  for (const type of triggers) addEventListener(type, again);
  again();
  return () => {
    cancel();
    for (const type of triggers) removeEventListener(type, again);
  };
}

async function read<T>(path: string, cancelled: AbortSignal): Promise<Reading<T>> {
  try {
    const response = await request(path, { signal: AbortSignal.any([cancelled, AbortSignal.timeout(PATIENCE_MS)]) });
    return { data: (await response.json()) as T, error: undefined };
  } catch (error) {
    return { error: asApiError(error) };
  }
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError("unreachable", "The server's answer was cut short.");
}
