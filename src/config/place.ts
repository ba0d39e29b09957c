import { ShadowgateError } from "../base/errors.ts";

/** The keys and list positions that lead from the top of a config to one value. */
export type KeyPath = readonly (string | number)[];

export interface SourcePosition {
  /** `shadowgate.yaml:14:16`, or for an object `config.agents.support.mode`. */
  readonly label: string;
  /** Problems are shown in this order. */
  readonly offset: number;
}

export interface ConfigProblem extends SourcePosition {
  readonly keys: KeyPath;
  readonly problem: string;
  readonly help?: string;
}

/** Finds a value, or the key that it stands under. */
export type Locate = (keys: KeyPath, part: "key" | "value") => SourcePosition;

const PROBLEMS_SHOWN = 20;
/** Locating a problem takes a search, so a file that is wrong throughout is not searched to its end. */
const PROBLEMS_KEPT = 200;

/**
 * A place in a config, at which problems are reported. Reporting does not throw, so that one load finds them all.
 *
 * @example
 * place.at("ramp", 0).report("a step must be above 0", "start at 1");
 * const lease = place.at("lease").attempt(() => parseDuration(text));
 */
export class Place {
  readonly #locate: Locate;
  readonly #problems: ConfigProblem[];
  readonly #keys: KeyPath;

  constructor(locate: Locate, problems: ConfigProblem[], keys: KeyPath = []) {
    this.#locate = locate;
    this.#problems = problems;
    this.#keys = keys;
  }

  at(...keys: KeyPath): Place {
    return new Place(this.#locate, this.#problems, [...this.#keys, ...keys]);
  }

  /** Reports a problem with the value here. */
  report(problem: string, help?: string): void {
    this.#add("value", problem, help);
  }

  /** Reports a problem with the key that leads here. */
  reportKey(problem: string, help?: string): void {
    this.#add("key", problem, help);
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

  #add(part: "key" | "value", problem: string, help: string | undefined): void {
    if (this.#problems.length >= PROBLEMS_KEPT) return;
    this.#problems.push({ ...this.#locate(this.#keys, part), keys: this.#keys, problem, help });
  }
}

/** One error for all the problems, in file order. Of several with one value, the first found is the cause. */
export function configError(problems: readonly ConfigProblem[]): ShadowgateError {
  const causes = new Map<string, ConfigProblem>();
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
  const summary = `the config has ${causes.size > errors.length ? "more than " : ""}${errors.length} problems`;
  return new ShadowgateError("invalid_config", [...errors.map((error) => error.message), summary].join("\n\n"));
}
