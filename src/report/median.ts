/** Longer durations are kept to four figures, so that the table stays small however many runs there are. */
const EXACT_BELOW_MS = 100_000;

export class MedianDuration {
  readonly #counts = new Map<number, number>();
  #total = 0;

  add(ms: number): void {
    const rounded = ms < EXACT_BELOW_MS ? Math.round(ms) : Number(ms.toPrecision(4));
    this.#counts.set(rounded, (this.#counts.get(rounded) ?? 0) + 1);
    this.#total++;
  }

  get value(): number | undefined {
    let seen = 0;
    let lower: number | undefined;
    for (const [ms, count] of [...this.#counts].sort(([a], [b]) => a - b)) {
      seen += count;
      if (seen >= this.#total / 2) lower ??= ms;
      if (seen > this.#total / 2) return ((lower ?? ms) + ms) / 2;
    }
    return undefined;
  }
}
