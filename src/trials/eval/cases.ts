import { ShadowgateError } from "../../base/errors.ts";
import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { DecidedAction, Digests } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { type ActionInput, checkActions } from "../../gate/record/decisions.ts";
import { type Case, caseOf } from "../cases.ts";
import type { RecordedRead } from "../reads.ts";

/** A case with a known answer. */
export interface EvalCase extends Case {
  readonly expected: readonly DecidedAction[];
  /** With these, no real tool is called, and no fact is looked up. */
  readonly reads?: readonly RecordedRead[];
}

/** Reads one record of a file of evals. The answer and the reads are taken out, so that the agent never sees them. */
export function evalCaseOf(spec: AgentSpec, record: JsonObject): EvalCase {
  const { expected, reads, ...input } = record;
  if (expected === undefined) {
    throw new ShadowgateError("invalid_input", "this case has no `expected`", {
      help: 'list the right actions, as `"expected": [{ "tool": "escalate" }]`, or `[]` for none',
    });
  }
  return {
    ...caseOf(input),
    expected: checkExpected(spec, expected),
    reads: reads === undefined ? undefined : checkReads(reads),
  };
}

export function checkExpected(spec: AgentSpec, expected: unknown): DecidedAction[] {
  return checkActions(spec, expected as ActionInput[]);
}

function checkReads(reads: Json): RecordedRead[] {
  if (!isList(reads)) throw misshapen("`reads` must be a list");
  return reads.map((read, index) => {
    const {
      tool,
      args = {},
      digests,
      result,
      error,
      refused,
      facts,
      ...rest
    } = isObject(read) ? read : ({} as JsonObject);
    if (typeof tool !== "string") throw misshapen(`\`reads.${index}\` names no \`tool\``);
    const [unknown] = Object.keys(rest);
    if (unknown !== undefined) throw misshapen(`\`reads.${index}\` has an unknown key, \`${unknown}\``);
    if (error !== undefined && typeof error !== "string") throw misshapen(`\`reads.${index}.error\` must be text`);
    if (digests !== undefined && !isObject(digests)) throw misshapen(`\`reads.${index}.digests\` must be an object`);
    const call = { tool, args, digests: digests as Digests | undefined };
    if (facts === undefined) return { ...call, result, error, refused: refused === true };
    if (!isObject(facts)) throw misshapen(`\`reads.${index}.facts\` must be an object`);
    if (result === undefined && error === undefined) return { ...call, facts };
    throw misshapen(`\`reads.${index}\` has both \`facts\` and an answer, which need an entry each`);
  });
}

function misshapen(problem: string): ShadowgateError {
  return new ShadowgateError("invalid_input", problem, {
    help: "each read has a `tool`, its `args`, and a `result` or `facts`",
  });
}
