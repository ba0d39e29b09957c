import type { Json, JsonObject } from "../../base/json.ts";
import { valuesAt } from "../../base/path.ts";
import type { Action, RunEvidence } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Outcome } from "../../base/words.ts";
import { assessRecorded } from "../../evidence/assess.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { RecordedRelease } from "../recordings.ts";
import { type Answer, MemoryGate, MemoryRun, type Terms } from "./memory-gate.ts";
import { changesOf, isUnlisted, type PolicyChange, type PolicyChangeWithRule, rejudge } from "./policy.ts";
import { timeline } from "./timeline.ts";
import { type TripwireResult, tryTripwire, type WouldClaim } from "./tripwires.ts";

/** It is printed as JSON just as it is. */
export interface Backtest {
  readonly agent: string;
  readonly release: string;
  /** `skipped` actions could not be judged again. `undated` runs were held to limits each on its own. */
  readonly counts: Readonly<Record<"runs" | "undated" | "actions" | "skipped" | PolicyChange, number>>;
  readonly changes: readonly ChangedAction[];
  readonly tripwires: readonly TripwireResult[];
  readonly unmatched_rules: readonly string[];
  /** Calls that went through, and that `target` and `once_per` would refuse. */
  readonly duplicates: readonly (ListedAction & { readonly repeats: string })[];
  /** Messages that would need an approval even at 100%, since neither `recipients` nor `reply_to` has their address. */
  readonly unlisted_recipients: readonly ListedAction[];
  /** The keys of the config that these runs could not test in full. */
  readonly untested: readonly string[];
}

export interface ListedAction {
  readonly action: string;
  readonly case: string;
  readonly tool: string;
  readonly args?: Json;
}

export interface ChangedAction extends ListedAction, PolicyChangeWithRule {
  readonly code?: Answer["code"];
  readonly summary?: string;
  /** The facts that it has under the new config. */
  readonly facts?: JsonObject;
  /** The values among them that the rule or the limit read, by path. */
  readonly facts_read?: JsonObject;
  /** Its recorded run against the decision. A blocked call in a `match` is most likely one that people made too. */
  readonly outcome: Outcome;
}

/** A recorded run, and its double under the new config. */
interface OpenRun {
  readonly evidence: RunEvidence;
  readonly run: MemoryRun;
  outcome?: Outcome;
}

/** Takes a release's recorded actions through the gate under another config, as if all were live. It only reads the ledger. */
export async function backtest(
  ledger: Ledger,
  spec: AgentSpec,
  source: RecordedRelease,
  onProgress?: (runs: number, total: number) => void,
): Promise<Backtest> {
  const gate = new MemoryGate(spec);
  const totals = new Totals(spec);
  const open = (evidence: RunEvidence): OpenRun => {
    totals.addRun(evidence);
    onProgress?.(totals.counts.runs, source.runs);
    return { evidence, run: new MemoryRun(gate, evidence.run) };
  };
  for await (const { opened, action, at } of timeline(ledger, source, open)) {
    // A later action stands for a request that it used or superseded.
    if (action.approval?.status === "used" || action.approval?.status === "superseded") continue;
    const { run } = opened;
    run.turnTo(action, at);
    const { answer, terms, isSkipped } = rejudge(spec, run, action);
    // The target may be held by a case that is erased or is another release's, and so is not among these.
    const isHeldElsewhere =
      action.code === "duplicate" && answer?.verdict !== "blocked" && terms.tool?.oncePer === "target";
    totals.addAction(opened, action, answer);
    if (!answer || isSkipped || isHeldElsewhere) totals.counts.skipped++;
    else totals.addVerdict(opened, action, answer, terms);
    if (answer?.verdict === "blocked" || isHeldElsewhere) continue;
    if (answer) run.make(action, terms);
    if (answer || action.verdict !== "blocked") totals.addClaim(opened, action, at, (answer ?? action).exposure);
  }
  return totals.result(source.release);
}

class Totals {
  readonly counts = {
    runs: 0,
    undated: 0,
    actions: 0,
    skipped: 0,
    blocked: 0,
    needs_approval: 0,
    allowed: 0,
    audited: 0,
  };
  readonly #spec: AgentSpec;
  readonly #changes: ChangedAction[] = [];
  readonly #claims: WouldClaim[] = [];
  readonly #refutedAt: number[] = [];
  readonly #duplicates: Backtest["duplicates"][number][] = [];
  readonly #unlisted: ListedAction[] = [];
  readonly #unmatched: Set<string>;

  constructor(spec: AgentSpec) {
    this.#spec = spec;
    this.#unmatched = new Set([...spec.tools.values()].flatMap(({ rules }) => rules.map(({ name }) => name)));
  }

  addRun({ run, findings }: RunEvidence): void {
    this.counts.runs++;
    if (run.undated) this.counts.undated++;
    for (const { finding, at } of findings) if (finding === "REFUTED") this.#refutedAt.push(at);
  }

  addAction(opened: OpenRun, action: Action, answer: Answer | undefined): void {
    this.counts.actions++;
    const { repeats } = answer ?? {};
    if (repeats && action.code !== "duplicate") this.#duplicates.push({ ...listed(opened, action), repeats });
  }

  /** It must be told before the call is made, while the run's history is what the call was judged on. */
  addVerdict(opened: OpenRun, action: Action, answer: Answer, { tool, limits }: Terms): void {
    const { args = null, context = {} } = action;
    const { code, summary, facts } = answer;
    const scope = { agent: this.#spec.name, tool: action.tool, args, context, facts: facts ?? {} };
    for (const { name, when, negated } of tool?.rules ?? []) {
      if (!this.#unmatched.has(name)) continue;
      if (!when || when.test(scope, opened.run.history).value === !negated) this.#unmatched.delete(name);
    }
    if (answer.repeats) return;
    if (answer.verdict === "pending" && isUnlisted(opened.run, action, tool))
      this.#unlisted.push(listed(opened, action));
    for (const change of changesOf(action, answer)) {
      opened.outcome ??= assessRecorded(this.#spec, opened.evidence, Date.now()).outcome;
      const facts_read = factsRead({ tool, limits }, change.rule, facts);
      this.counts[change.change]++;
      this.#changes.push({
        ...change,
        ...listed(opened, action),
        code,
        summary,
        facts,
        facts_read,
        outcome: opened.outcome,
      });
    }
  }

  addClaim({ evidence: { run } }: OpenRun, { id, tool }: Action, at: number, exposure: number | undefined): void {
    if (this.#spec.tools.get(tool)?.effect === "read") return;
    this.#claims.push({ action: id, case: run.case, at, undated: run.undated, tool, exposure });
  }

  result(release: string): Backtest {
    const refutedAt = this.#refutedAt.toSorted((a, b) => a - b);
    return {
      agent: this.#spec.name,
      release,
      counts: this.counts,
      changes: this.#changes,
      tripwires: this.#spec.tripwires.map((tripwire) => tryTripwire(tripwire, this.#claims, refutedAt)),
      unmatched_rules: [...this.#unmatched],
      duplicates: this.#duplicates,
      unlisted_recipients: this.#unlisted,
      untested: this.counts.undated > 0 && this.#spec.limits.length > 0 ? ["limits"] : [],
    };
  }
}

function listed({ evidence }: OpenRun, { id, tool, args }: Action): ListedAction {
  return { action: id, case: evidence.run.case, tool, args };
}

function factsRead({ tool, limits }: Terms, name: string | undefined, facts: JsonObject = {}): JsonObject | undefined {
  const expression =
    tool?.rules.find((rule) => rule.name === name)?.when ?? limits.find((limit) => limit.name === name)?.by;
  const values = (expression?.reads ?? []).flatMap(([variable, ...path]) =>
    variable === "facts" ? valuesAt(facts, path).map((value) => [path.join("."), value] as const) : [],
  );
  return values.length > 0 ? Object.fromEntries(values) : undefined;
}
