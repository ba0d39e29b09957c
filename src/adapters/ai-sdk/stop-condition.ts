// Version 7 keeps `stopWhen` from telemetry, and does not say which condition was met. But a condition such as
// `hasToolCall` searches a step's calls or results, which are filtered from the `content` that telemetry shares.
// If a later version searches otherwise, nothing is noted, and the loop counts as having run out of steps.

const FOUND_IN = new WeakSet<object>();

/** Notes from here on whether a search of a step's calls or results finds one. Gives what ends that. */
export function watchSearches(content: readonly unknown[]): () => void {
  function filter(isWanted: (part: unknown) => unknown): unknown[] {
    const parts = [...content].filter(isWanted);
    function some(isSought: (part: unknown) => unknown): boolean {
      const isFound = [...parts].some(isSought);
      if (isFound) FOUND_IN.add(content);
      return isFound;
    }
    return Object.defineProperty(parts, "some", { value: some });
  }
  Object.defineProperty(content, "filter", { value: filter, configurable: true });
  return () => void Reflect.deleteProperty(content, "filter");
}

/** Whether a stop condition found in a step the call that it waits for. */
export function wasSought(content: readonly unknown[]): boolean {
  return FOUND_IN.has(content);
}
