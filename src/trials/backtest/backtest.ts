import type { Json } from "../../base/json.ts";
import type { Action, Run } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { readEvidence } from "../../ledger/evidence.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { RecordedRelease } from "../recordings.ts";
import { changesOf, type PolicyChange, type PolicyChangeWithRule, rejudge } from "./policy.ts";
import { type TripwireResult, tryTripwire, type WouldClaim } from "./tripwires.ts";

/** It is printed as JSON just as it is. */
export interface Backtest {
  readonly agent: string;
  readonly release: string;
  /** `skipped` actions could not be judged again. */
  readonly counts: Readonly<Record<"runs" | "actions" | "skipped" | PolicyChange, number>>;
  readonly changes: readonly ChangedAction[];
  readonly tripwires: readonly TripwireResult[];
  readonly unmatched_rules: readonly string[];
  /** The keys of a tool that decide a verdict, and that a backtest does not try. */
  readonly untested: readonly string[];
}

export interface ChangedAction extends PolicyChangeWithRule {
  readonly action: string;
  readonly case: string;
  readonly tool: string;
  readonly args?: Json;
}

interface Totals {
  readonly counts: Record<keyof Backtest["counts"], number>;
  readonly changes: ChangedAction[];
  readonly claims: WouldClaim[];
  readonly unmatched: Set<string>;
}

/** They are always named: the ledger does not keep what they were, so even their removal could not be noticed. */
const UNTESTED = ["target", "once_per", "recipients"];

/** Takes a release's recorded actions through another config's policy and tripwires. It only reads the ledger. */
export async function backtest(
  ledger: Ledger,
  spec: AgentSpec,
  source: RecordedRelease,
  onProgress?: (runs: number, total: number) => void,
): Promise<Backtest> {
  const totals: Totals = {
    counts: { runs: 0, actions: 0, skipped: 0, blocked: 0, needs_approval: 0, allowed: 0, audited: 0 },
    changes: [],
    claims: [],
    unmatched: new Set([...spec.tools.values()].flatMap(({ rules }) => rules.map(({ name }) => name))),
  };
  const refutedAt: number[] = [];
  for await (const { run, findings } of readEvidence(ledger, source)) {
    addRun(totals, spec, run);
    for (const { finding, at } of findings) if (finding === "REFUTED") refutedAt.push(at);
    totals.counts.runs++;
    onProgress?.(totals.counts.runs, source.runs);
  }
  totals.claims.sort((a, b) => a.at - b.at);
  refutedAt.sort((a, b) => a - b);
  return {
    agent: spec.name,
    release: source.release,
    counts: totals.counts,
    changes: totals.changes,
    tripwires: spec.tripwires.map((tripwire) => tryTripwire(tripwire, totals.claims, refutedAt)),
    unmatched_rules: [...totals.unmatched],
    untested: UNTESTED,
  };
}

function addRun({ counts, changes, claims, unmatched }: Totals, spec: AgentSpec, run: Run): void {
  // The action that used an approval stands for the request.
  for (const action of run.actions.filter(({ approval }) => approval?.status !== "used")) {
    counts.actions++;
    const { id, at, tool, args } = action;
    const rejudged = rejudge(spec, action);
    const passed = rejudged ? rejudged.judgement.answer !== "deny" && rejudged.judgement : passedThen(action);
    if (passed && spec.tools.get(tool)?.effect !== "read") {
      claims.push({ action: id, case: run.case, at, tool, exposure: passed.exposure });
    }
    if (!rejudged) {
      counts.skipped++;
      continue;
    }
    for (const rule of rejudged.matched) unmatched.delete(rule);
    for (const change of changesOf(action, rejudged)) {
      counts[change.change]++;
      changes.push({ ...change, action: id, case: run.case, tool, args });
    }
  }
}

/** A call that cannot be judged again still counts towards the tripwires, if the policy of its day let it by. */
function passedThen(action: Action): Action | undefined {
  return action.verdict === "blocked" ? undefined : action;
}
