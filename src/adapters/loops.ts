/**
 * The framework's loops in one run that have not reached their end. A stream that fails, is aborted or is dropped
 * returns as if it were done, so a loop counts as unfinished from its start until the framework says otherwise.
 */
export class Loops {
  /** In the order in which they began. */
  readonly #unfinished = new Map<unknown, { readonly name: string; problem: string }>();

  /** Why the run's work is not done, if it is not. */
  get problem(): string | undefined {
    return [...this.#unfinished.values()].at(-1)?.problem;
  }

  /** A loop is a retry of any that failed before it under the same `name`. */
  begin(key: unknown, name: string): void {
    if (this.#unfinished.has(key)) return;
    this.#unfinished.set(key, { name, problem: "the agent's loop failed, was aborted or was not read to its end" });
  }

  fail(key: unknown, problem: string): void {
    const loop = this.#unfinished.get(key);
    if (loop) loop.problem = problem;
  }

  end(key: unknown): void {
    const ended = this.#unfinished.get(key);
    if (!ended) return;
    for (const [earlier, { name }] of this.#unfinished) {
      if (name === ended.name) this.#unfinished.delete(earlier);
      if (earlier === key) return;
    }
  }
}
