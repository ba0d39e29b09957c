import { timerDelay } from "../../base/duration.ts";

/** Runs work with a signal that aborts after a time, or with any of the others. */
export async function within<Value>(
  ms: number,
  signals: readonly AbortSignal[],
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, timerDelay(ms));
  for (const signal of signals) signal.addEventListener("abort", abort, { signal: stop.signal });
  if (signals.some(({ aborted }) => aborted)) abort();
  try {
    return await work(stop.signal);
  } finally {
    clearTimeout(timer);
    abort();
  }
}
