interface Loop {
  readonly name: string;
  /** What the user has said, if the loop does not take up a saved state. */
  questions?: readonly string[];
  problem: string;
}

/**
 * The framework's loops in one run that have not reached their end. A stream that fails, is aborted or is dropped
 * returns as if it were done, so a loop counts as unfinished from its start until the framework says otherwise.
 */
export class Loops {
  /** In the order in which they began. */
  readonly #unfinished = new Map<unknown, Loop>();

  /** Why the run's work is not done, if it is not. */
  get problem(): string | undefined {
    return [...this.#unfinished.values()].at(-1)?.problem;
  }

  begin(key: unknown, name: string): void {
    if (this.#unfinished.has(key)) return;
    this.#unfinished.set(key, { name, problem: "the agent's loop failed, was aborted or was not read to its end" });
  }

  /** Notes what a loop was given to do, the first time that is known. */
  ask(key: unknown, questions: readonly string[]): void {
    const loop = this.#unfinished.get(key);
    if (loop && questions.length > 0) loop.questions ??= questions;
  }

  fail(key: unknown, problem: string): void {
    const loop = this.#unfinished.get(key);
    if (loop) loop.problem = problem;
  }

  /** It also finishes the earlier loops of which it is a retry. */
  end(key: unknown): void {
    const ended = this.#unfinished.get(key);
    if (!ended) return;
    for (const [earlier, loop] of this.#unfinished) {
      if (isRetry(ended, loop)) this.#unfinished.delete(earlier);
      if (earlier === key) return;
    }
  }
}

/** A retry may trim the history or add to it, but it still has the last question. Any other loop is other work. */
function isRetry({ name, questions }: Loop, earlier: Loop): boolean {
  const last = earlier.questions?.at(-1);
  return name === earlier.name && (last === undefined || (questions?.includes(last) ?? true));
}

/** What the user says in a prompt or in a list of any framework's messages. */
export function questionsIn(prompt: unknown): string[] {
  if (typeof prompt === "string") return [prompt];
  if (!Array.isArray(prompt)) return [];
  return prompt.flatMap((message: { role?: string; type?: string; content?: unknown } | string | null) => {
    if (typeof message === "string") return message;
    return message?.role === "user" || message?.type === "human" ? textOf(message.content) : [];
  });
}

function textOf(content: unknown): string {
  return Array.isArray(content) ? content.map((part: { text?: string }) => part.text ?? "").join("") : String(content);
}
