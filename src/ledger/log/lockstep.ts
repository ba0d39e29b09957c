import { type Statement, selectAll, type Work } from "../stores/store.ts";

/** A piece of work that is stopped at a query. */
interface Waiting<T> {
  readonly index: number;
  readonly work: Work<T>;
  readonly statements: readonly Statement[];
}

/**
 * Runs pieces of work in one transaction, sending their queries together. None may read what another writes.
 * Their first queries go with that of `first`, which then ends before any of them goes on.
 */
export function* inLockstep<T>(first: Work<void>, works: readonly Work<T>[]): Work<PromiseSettledResult<T>[]> {
  const results: PromiseSettledResult<T>[] = [];
  let waiting: Waiting<T>[] = [];

  function* advance(index: number, work: Work<T>, answer?: unknown): Work<void> {
    try {
      let step = work.next(answer);
      while (!step.done && step.value.kind !== "select") step = work.next(yield step.value);
      if (step.done) results[index] = { status: "fulfilled", value: step.value };
      else if (step.value.kind === "select") waiting.push({ index, work, statements: step.value.statements });
    } catch (reason) {
      results[index] = { status: "rejected", reason };
    }
  }

  let lead = first.next();
  for (const [index, work] of works.entries()) yield* advance(index, work);
  while (waiting.length > 0 || !lead.done) {
    const round = waiting;
    waiting = [];
    const leading = !lead.done && lead.value.kind === "select" ? lead.value.statements : [];
    const answers = yield* selectAll(leading.concat(...round.map(({ statements }) => statements)));
    if (leading.length > 0) lead = first.next(answers.slice(0, leading.length));
    while (!lead.done) lead = first.next(yield lead.value);
    let at = leading.length;
    for (const { index, work, statements } of round)
      yield* advance(index, work, answers.slice(at, (at += statements.length)));
  }
  return results;
}

/** Stops a piece of work that has no query of its own until `first` has ended. */
export function* afterFirst(): Work<void> {
  yield* selectAll([]);
}
