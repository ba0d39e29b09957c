/** No table of a report grows past this, whatever names a model makes up. */
const MOST_GROUPS = 200;

export interface Group {
  count: number;
}

/** Counts things by key, in bounded memory: what arrives under a new key once the table is full is only counted. */
export class Groups<G extends Group> {
  ungrouped = 0;
  readonly #groups = new Map<string, G>();

  /** Counts one more, and gives its group if there is room for one. */
  add(key: string, create: () => G): G | undefined {
    if (!this.#groups.has(key) && this.#groups.size < MOST_GROUPS) this.#groups.set(key, create());
    const group = this.#groups.get(key);
    if (group) group.count++;
    else this.ungrouped++;
    return group;
  }

  largestFirst(): G[] {
    return [...this.#groups.values()].sort((a, b) => b.count - a.count);
  }
}
