import { canonical } from "../base/digest.ts";
import { ToolRefusal } from "../base/errors.ts";
import { type Json, type JsonObject, toJson } from "../base/json.ts";
import type { Action, Digests, Run } from "../base/records.ts";
import { holdsRedacted } from "../base/redact.ts";
import type { AgentSpec } from "../base/spec.ts";
import type { Invocation, ToolBody } from "../gate/tool.ts";
import { comparable, conceal, lacksDigest, type RedactionKey } from "../identity/redaction.ts";
import type { Case } from "./cases.ts";

/** A call as the ledger keeps it. */
export interface KeptCall {
  readonly tool: string;
  readonly args?: Json;
  readonly digests?: Digests;
}

/** An agent's config, with the key that its redacted values are digested with. */
export interface Redaction {
  readonly spec: AgentSpec;
  readonly key: RedactionKey | undefined;
}

/** A read and its answer, or the facts that code gave for any call. A file of evals holds it just as it is. */
export interface RecordedRead extends KeptCall {
  readonly args: Json;
  readonly result?: Json;
  /** The message that it threw instead. */
  readonly error?: string;
  /** What it threw was a `ToolRefusal`. */
  readonly refused?: boolean;
  /** With these it is no read, and has no answer. */
  readonly facts?: JsonObject;
}

/** What a run looked up, as far as the ledger has it. */
export function readsOf({ actions }: Run): RecordedRead[] {
  return actions.flatMap((action) => {
    const { tool, args = {}, digests, result, error, refused } = action;
    const isAnswered =
      action.effect === "read" && action.verdict === "allowed" && action.state !== "running" && !action.unrecorded;
    const facts = action.isReplaced ? undefined : givenFactsOf(action);
    return [
      ...(facts ? [{ tool, args, digests, facts }] : []),
      ...(isAnswered ? [{ tool, args, digests, result, error, refused }] : []),
    ];
  });
}

/** The facts that code or an import brought with a call, without those that the config worked out. */
export function givenFactsOf({ facts = {}, givenFacts }: Action): JsonObject | undefined {
  return givenFacts && Object.fromEntries(Object.entries(facts).filter(([name]) => givenFacts.includes(name)));
}

export function callKey({ tool, args = null, digests }: KeptCall): string {
  return canonical([tool, comparable({ args, digests })]);
}

export function keptCall(
  { spec, key }: Redaction,
  tool: string,
  args: unknown = {},
): KeptCall & { readonly args: Json } {
  try {
    return { tool, ...conceal(spec.tools.get(tool), toJson(args, "args"), key) };
  } catch {
    // The gate blocks such a call, and says why.
    return { tool, args: null };
  }
}

/** A call that came from a ledger or a file. Values that the file gives in full are redacted, and placeholders stay. */
export function rekept<Call extends KeptCall>(redaction: Redaction, call: Call): Call {
  const { args, digests } = keptCall(redaction, call.tool, call.args);
  return { ...call, args, digests: holdsRedacted(call.args ?? null) ? call.digests : digests };
}

/** Whether an agent that is given this input and these answers gets a placeholder, and so cannot know the value to send. */
export function withholdValues(given: Pick<Case, "turns"> & { readonly reads: readonly RecordedRead[] }): boolean {
  return hasRedactedInput(given) || given.reads.some(({ result = null }) => holdsRedacted(result));
}

export function hasRedactedInput({ turns }: Pick<Case, "turns">): boolean {
  return turns.some(({ input }) => holdsRedacted(input));
}

/** The call with nothing to tell its redacted values by, so that any value fits. */
export function withoutDigests<Call extends KeptCall>(call: Call): Call {
  return { ...call, digests: undefined };
}

/** Answers one run's reads from a recording. Equal reads get their answers in order, and then the last one again. */
export class Replay {
  /** The tools of the reads that the recording has no answer to. */
  readonly unrecorded = new Set<string>();
  /** The tools of the calls that it has no facts for. */
  readonly unrecordedFacts = new Set<string>();
  readonly #redaction: Redaction;
  readonly #answers = new Map<string, RecordedRead[]>();
  readonly #facts = new Map<string, RecordedRead[]>();
  readonly #otherwise: "read" | "fail";

  /**
   * `otherwise` says what becomes of a read that was not recorded. Where the real tool can be read, it also answers those
   * that were recorded only in part: an agent would be judged on a placeholder, or on the answer to another question.
   */
  constructor(redaction: Redaction, reads: readonly RecordedRead[], otherwise: "read" | "fail") {
    this.#redaction = redaction;
    this.#otherwise = otherwise;
    const isWhole = (read: RecordedRead): boolean =>
      !holdsRedacted(read.facts ?? read.result ?? null) &&
      !lacksDigest(read, redaction.spec.tools.get(read.tool)?.redact ?? []);
    const kept = reads.map((read) => rekept(redaction, read));
    for (const read of otherwise === "read" ? kept.filter(isWhole) : kept) {
      const index = read.facts ? this.#facts : this.#answers;
      const equal = index.get(callKey(read)) ?? [];
      index.set(callKey(read), equal);
      equal.push(read);
    }
  }

  /** Whether the recording has had all that the run asked for. */
  get isFaithful(): boolean {
    return this.unrecorded.size + this.unrecordedFacts.size === 0;
  }

  /** The call with the recording in place of its body and its facts. In shadow the gate enters only a read's body. */
  standInFor<Args, Result>(invocation: Invocation<Args, Result>): Invocation<Args, Result> {
    return { ...invocation, body: this.#bodyOf(invocation), facts: this.#factsOf(invocation) };
  }

  #bodyOf<Args, Result>({ tool, body, overlay }: Invocation<Args, Result>): ToolBody<Args, Result> {
    return (args, context) => {
      const answers = this.#recorded(this.#answers, tool, args);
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

  #factsOf<Args, Result>({ tool, facts: lookUp }: Invocation<Args, Result>): Invocation<Args, Result>["facts"] {
    if (!lookUp) return undefined;
    return (args) => {
      const recorded = this.#recorded(this.#facts, tool, args);
      const facts = (recorded.length > 1 ? recorded.shift() : recorded[0])?.facts;
      if (facts) return facts;
      this.unrecordedFacts.add(tool);
      if (this.#otherwise === "read") return lookUp(args);
      throw new Error(`No facts were recorded for this call to ${tool}.`);
    };
  }

  #recorded(index: ReadonlyMap<string, RecordedRead[]>, tool: string, args: unknown): RecordedRead[] {
    const call = keptCall(this.#redaction, tool, args);
    return index.get(callKey(call)) ?? index.get(callKey(withoutDigests(call))) ?? [];
  }
}
