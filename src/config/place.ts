import { ShadowgateError } from "../base/errors.ts";

/** The keys and list positions that lead from the top of a config to one value. */
export type Keys = readonly (string | number)[];

export interface Position {
  /** `shadowgate.yaml:14:16`, or for an object `config.agents.support.mode`. */
  readonly label: string;
  /** Problems are shown in this order. */
  readonly offset: number;
}

export interface Problem extends Position {
  readonly keys: Keys;
  readonly problem: string;
  readonly help?: string;
}

/** Finds a value, or the key that it stands under. */
export type Locate = (keys: Keys, part: "key" | "value") => Position;

const PROBLEMS_SHOWN = 20;

/**
 * A place in a config, at which problems are reported. Reporting does not throw, so that one load finds them all.
 *
 * @example
 * place.at("ramp", 0).report("a step must be above 0", "start at 1");
 * const lease = place.at("lease").attempt(() => parseDuration(text));
 */
export class Place {
  readonly #locate: Locate;
  readonly #problems: Problem[];
  readonly #keys: Keys;

  constructor(locate: Locate, problems: Problem[], keys: Keys = []) {
    this.#locate = locate;
    this.#problems = problems;
    this.#keys = keys;
  }

  at(...keys: Keys): Place {
    return new Place(this.#locate, this.#problems, [...this.#keys, ...keys]);
  }

  /** Reports a problem with the value here. */
  report(problem: string, help?: string): void {
    this.#problems.push({ ...this.#locate(this.#keys, "value"), keys: this.#keys, problem, help });
  }

  /** Reports a problem with the key that leads here. */
  reportKey(problem: string, help?: string): void {
    this.#problems.push({ ...this.#locate(this.#keys, "key"), keys: this.#keys, problem, help });
  }

  /** The result of some work, or `undefined` once the `ShadowgateError` that it threw is reported here. */
  attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof ShadowgateError)) throw error;
      this.report(error.problem, error.help);
      return undefined;
    }
  }
}

/** One error for all the problems, in file order. Of several with one value, the first found is the cause. */
export function configError(problems: readonly Problem[]): ShadowgateError {
  const causes = new Map<string, Problem>();
  for (const problem of problems) {
    const key = JSON.stringify(problem.keys);
    if (!causes.has(key)) causes.set(key, problem);
  }
  const errors = [...causes.values()]
    .sort((a, b) => a.offset - b.offset)
    .slice(0, PROBLEMS_SHOWN)
    .map(({ label, problem, help }) => new ShadowgateError("invalid_config", problem, { place: label, help }));
  const [first] = errors;
  if (first && errors.length === 1) return first;
  const shown = causes.size > errors.length ? `; the first ${errors.length} are shown` : "";
  const summary = `the config has ${causes.size} problems${shown}`;
  return new ShadowgateError("invalid_config", [...errors.map((error) => error.message), summary].join("\n\n"));
}
