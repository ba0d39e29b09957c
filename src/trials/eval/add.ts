import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { ShadowgateError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import type { DecidedAction, Run, RunEvidence } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { PEOPLE } from "../../base/words.ts";
import { assess, takenIn } from "../../evidence/assess.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { loadEvidence } from "../../ledger/queries/evidence.ts";
import { runsOfCase } from "../../ledger/queries/runs.ts";
import { loadControl } from "../../ledger/streams/control.ts";
import { chooseRelease } from "../../rollout/releases.ts";
import { type Case, caseOf, isConversation } from "../cases.ts";
import { type RecordedRead, readsOf, withholdValues, withoutDigests } from "../reads.ts";
import { hasInput, recordedCase } from "../recordings.ts";
import { checkExpected } from "./cases.ts";

export interface AddOptions {
  /** Whose run gives the input and the reads. By default, the newest run of the case. */
  readonly release?: string;
  /** Whose decision is the answer. */
  readonly source?: string;
  /** The answer itself, for a case that nobody decided. */
  readonly expect?: unknown;
}

export interface NewEval {
  /** The case as its line has it. */
  readonly input: JsonObject;
  readonly hasInput: boolean;
  /** Its input or reads hold placeholders. */
  readonly isWithheld: boolean;
  readonly expected: readonly DecidedAction[];
  /** Where the answer came from, in words. */
  readonly basis: string;
  readonly reads: readonly RecordedRead[];
}

/** Makes an eval of a recorded case. */
export async function evalFrom(ledger: Ledger, spec: AgentSpec, id: string, options: AddOptions): Promise<NewEval> {
  const evidence = await evidenceOf(ledger, spec.name, id, options.release);
  const { run } = evidence;
  if (run.erased) throw new ShadowgateError("not_found", `case \`${id}\` was erased`);
  const recorded = recordedCase(run);
  const reads = readsOf(run);
  const isWithheld = withholdValues({ ...recorded, reads });
  const { expected, basis } = answerOf(spec, evidence, options);
  return {
    input: recordOf(run, recorded),
    hasInput: hasInput(run),
    isWithheld,
    reads: isWithheld ? reads.map(withoutDigests) : reads,
    expected: isWithheld ? expected.map(withoutDigests) : expected,
    basis,
  };
}

/** A case of one plain turn is written as its input. Any other is written as a conversation. */
function recordOf({ messages }: Run, { id, turns }: Case): JsonObject {
  const [first] = turns;
  if (first?.name === "" && turns.length === 1 && messages.length === 0 && !hasKeptKey(first.input)) {
    const record = { ...first.input, ...(first.context && { context: first.context }) };
    // The record stays as it was if it already names its case, so that the agent is given exactly the same.
    return isNamed(record, id) ? record : { ...record, case: id };
  }
  return {
    case: id,
    turns: turns.map(({ name, input, context }) => ({ turn: name, input, ...(context && { context }) })),
    messages: messages.map(({ turn, role, content }) => ({ turn, role, content })),
  };
}

/** Whether an input, written as a line of its own, would be read as something else. */
function hasKeptKey(input: JsonObject): boolean {
  return "expected" in input || "reads" in input || isConversation(input);
}

function isNamed(record: JsonObject, id: string): boolean {
  try {
    return caseOf(record).id === id;
  } catch {
    return false;
  }
}

async function evidenceOf(ledger: Ledger, agent: string, id: string, wanted?: string): Promise<RunEvidence> {
  const [evidence] = await ledger.read(function* () {
    const release = wanted && chooseRelease((yield* loadControl(ledger, agent)).state, wanted).id;
    const rows = (yield* runsOfCase(agent, id)).filter((row) => !release || row.release === release);
    return yield* loadEvidence(ledger, agent, rows.sort((a, b) => (a.id < b.id ? -1 : 1)).slice(-1));
  });
  if (evidence) return evidence;
  throw new ShadowgateError("not_found", `${wanted ? "that release" : `\`${agent}\``} has no run of case \`${id}\``);
}

function answerOf(spec: AgentSpec, evidence: RunEvidence, options: AddOptions): Pick<NewEval, "expected" | "basis"> {
  if (options.expect !== undefined) return { expected: checkExpected(spec, options.expect), basis: "--expect" };
  const against = options.source ?? spec.criteria.shadow?.against ?? PEOPLE;
  const { ruling, proposals } = assess(spec, evidence, { against }, Date.now());
  if (ruling === "agent_right" && options.source === undefined) {
    return { expected: takenIn(proposals), basis: "the reviewer's ruling that the agent was right" };
  }
  const actions = evidence.decisions.find(({ source }) => source === against)?.actions;
  if (actions) return { expected: actions, basis: `the decision from \`${against}\`` };
  throw new ShadowgateError("not_found", `case \`${evidence.run.case}\` has no decision from \`${against}\``, {
    help: `say what is right, as --expect '[{ "tool": "escalate" }]', or name another --source`,
  });
}

/** Adds a line to a file of evals, making the file if there is none. */
export async function appendEval(file: string, { input, expected, reads }: NewEval): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  const text = await readFile(file, { encoding: "utf8", flag: "a+" });
  if (text.trimStart().startsWith("[")) {
    throw new ShadowgateError("invalid_input", "a case can be added to JSON Lines, but this is an array", {
      place: file,
      help: "put each case on a line of its own, without the brackets",
    });
  }
  const gap = text === "" || text.endsWith("\n") ? "" : "\n";
  await appendFile(file, `${gap}${JSON.stringify({ ...input, expected, reads })}\n`);
}
