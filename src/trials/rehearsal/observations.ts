import type { AgentSpec } from "../../base/spec.ts";
import { counted } from "../../base/text.ts";
import { FAULTS, type Fault, READ_FAULTS, WRITE_FAULTS } from "./faults.ts";
import { PROBLEMS, type RehearsalProblem, type RehearsedRun } from "./rehearsed-run.ts";

/** It is printed as JSON just as it is. */
export interface Example {
  readonly problem: RehearsalProblem;
  readonly run: number;
  readonly case: string;
  readonly faults: readonly Fault[];
  readonly detail: string;
}

const EXAMPLES_OF_EACH = 5;

const IN_WORDS: Readonly<Record<RehearsalProblem, string>> = {
  repeated_write: "repeated a write",
  mixed_up: "used another case's data",
  riskier: "staked more than the recorded run and every decision",
  loop: "went into a loop",
  hung: "never finished",
  crashed: "crashed with no fault",
};

function zeros<Key extends string>(keys: readonly Key[]): Record<Key, number> {
  return Object.fromEntries(keys.map((key) => [key, 0])) as Record<Key, number>;
}

/** What the runs of a rehearsal add up to. */
export class Observations {
  runs = 0;
  completed = 0;
  /** Runs that asked for a read which was not recorded, and were given an error. */
  unrecorded = 0;
  readonly faults = zeros(FAULTS);
  /** Runs that showed each problem. */
  readonly problems = zeros(PROBLEMS);
  readonly examples: Example[] = [];
  readonly #durations: number[] = [];
  #hasOverlapped = false;
  #hasReads = false;

  /** Adds runs that took place at the same time. */
  add(round: readonly RehearsedRun[]): void {
    this.#hasOverlapped ||= round.length > 1;
    for (const { number, recording, faults, problems, replay, isCompleted, durationMs } of round) {
      this.runs++;
      if (isCompleted) this.completed++;
      if (!replay.isFaithful) this.unrecorded++;
      this.#hasReads ||= recording.reads.length > 0;
      this.#durations.push(durationMs);
      for (const fault of faults) this.faults[fault]++;
      for (const [problem, detail] of problems) {
        if (++this.problems[problem] > EXAMPLES_OF_EACH) continue;
        this.examples.push({ problem, run: number, case: recording.id, faults: [...new Set(faults)], detail });
      }
    }
  }

  /** Milliseconds, by the nearest rank. */
  get durations(): Readonly<Record<"p50" | "p95" | "p99" | "max", number>> {
    const sorted = Float64Array.from(this.#durations).sort();
    const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
    return { p50: at(0.5), p95: at(0.95), p99: at(0.99), max: at(1) };
  }

  /** Why the rehearsal does not pass. One that tried too little does not pass either. */
  reasons(spec: AgentSpec): string[] {
    const hasWrites = [...spec.tools.values()].some(({ effect }) => effect !== "read");
    const due = [...(this.#hasReads || !hasWrites ? READ_FAULTS : []), ...(hasWrites ? WRITE_FAULTS : [])];
    const untried = FAULTS.filter((fault) => due.includes(fault) && this.faults[fault] === 0);
    const found = PROBLEMS.filter((problem) => this.problems[problem] > 0);
    return [
      ...found.map((problem) => `${counted(this.problems[problem], "run")} ${IN_WORDS[problem]}`),
      this.completed === 0 && "no run completed",
      this.unrecorded > this.runs / 2 && "most runs asked for a read that was not recorded: record this release first",
      untried.length > 0 && `no call met these faults, so rehearse for longer: ${untried.join(", ")}`,
      !this.#hasOverlapped && "no two cases ran at once",
    ].filter((reason) => reason !== false);
  }
}
