import { canonical } from "../base/digest.ts";
import { ToolRefusal } from "../base/errors.ts";
import { type Json, toJson } from "../base/json.ts";
import type { Run } from "../base/records.ts";
import { redactArgs } from "../base/redact.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Invocation, ToolBody } from "../gate/tool.ts";

/** A read and its answer. A file of evals holds it just as it is. */
export interface RecordedRead {
  readonly tool: string;
  readonly args: Json;
  readonly result?: Json;
  /** The message that it threw instead. */
  readonly error?: string;
  /** What it threw was a `ToolRefusal`. */
  readonly refused?: boolean;
}

/** The reads of a run whose answers the ledger has. */
export function readsOf({ actions }: Run): RecordedRead[] {
  return actions
    .filter((action) => action.effect === "read" && action.verdict === "allowed")
    .filter(({ state, unrecorded }) => state !== "running" && !unrecorded)
    .map(({ tool, args = {}, result, error, refused }) => ({ tool, args, result, error, refused }));
}

export function callKey({ tool, args = null }: { readonly tool: string; readonly args?: Json }): string {
  return canonical([tool, args]);
}

/** A call's arguments as the ledger would keep them. */
export function keptArgs(spec: AgentSpec, tool: string, args: unknown = {}): Json {
  try {
    return redactArgs(toJson(args, "args"), spec.tools.get(tool)?.redact ?? []);
  } catch {
    // The gate blocks such a call, and says why.
    return null;
  }
}

/** Answers one run's reads from a recording. Equal reads get their answers in order, and then the last one again. */
export class Replay {
  /** The tools of the reads that the recording has no answer to. */
  readonly unrecorded = new Set<string>();
  readonly #spec: AgentSpec;
  readonly #answers = new Map<string, RecordedRead[]>();
  readonly #otherwise: "read" | "fail";

  /** `otherwise` says what becomes of a read that was not recorded. */
  constructor(spec: AgentSpec, reads: readonly RecordedRead[], otherwise: "read" | "fail") {
    this.#spec = spec;
    this.#otherwise = otherwise;
    for (const read of reads) {
      const key = callKey({ tool: read.tool, args: keptArgs(spec, read.tool, read.args) });
      const equal = this.#answers.get(key) ?? [];
      this.#answers.set(key, equal);
      equal.push(read);
    }
  }

  /** What stands in for a tool's body. In shadow the gate enters it only for a read. */
  bodyOf<Args, Result>({ tool, body, overlay }: Invocation<Args, Result>): ToolBody<Args, Result> {
    return (args, context) => {
      const answers = this.#answers.get(callKey({ tool, args: keptArgs(this.#spec, tool, args) })) ?? [];
      const [answer] = answers;
      if (!answer) {
        this.unrecorded.add(tool);
        if (this.#otherwise === "read") return body(args, context);
        throw new Error(`No answer was recorded for this call to ${tool}.`);
      }
      // Later answers show the recorded run's writes. An overlay shows this run's own, on top of the first answer.
      if (answers.length > 1 && (!overlay || answer.error !== undefined)) answers.shift();
      if (answer.error !== undefined) throw answer.refused ? new ToolRefusal(answer.error) : new Error(answer.error);
      return structuredClone(answer.result) as Result;
    };
  }
}
