import type { Json } from "../../base/json.ts";
import type { Action, Run } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { readEvidence } from "../../ledger/queries/evidence.ts";
import { areListed } from "../../policy/recipients.ts";
import type { RecordedRelease } from "../recordings.ts";
import { changesOf, type PolicyChange, type PolicyChangeWithRule, rejudge } from "./policy.ts";
import { Repeats } from "./repeats.ts";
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
  /** Calls that went through, and that `target` and `once_per` would refuse. */
  readonly duplicates: readonly (ListedAction & { readonly repeats: string })[];
  /** Messages that would need an approval even at 100%, since `recipients` does not list where they go. */
  readonly unlisted_recipients: readonly ListedAction[];
}

export type ChangedAction = ListedAction & PolicyChangeWithRule;

export interface ListedAction {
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
  readonly duplicates: Backtest["duplicates"][number][];
  readonly unlisted: ListedAction[];
  readonly repeats: Repeats;
}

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
    duplicates: [],
    unlisted: [],
    repeats: new Repeats(spec),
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
    duplicates: totals.duplicates,
    unlisted_recipients: totals.unlisted,
  };
}

function addRun(totals: Totals, spec: AgentSpec, run: Run): void {
  totals.repeats.beginRun();
  for (const action of run.actions) {
    // A later action stands for a request that it used or superseded.
    if (action.approval?.status !== "used" && action.approval?.status !== "superseded")
      addAction(totals, spec, run, action);
  }
}

function addAction(totals: Totals, spec: AgentSpec, run: Run, action: Action): void {
  const { id, at, tool, args } = action;
  const { effect, recipients: allowed = [] } = spec.tools.get(tool) ?? {};
  const listed = { action: id, case: run.case, tool, args };
  const rejudged = rejudge(spec, action);
  const passed = rejudged ? rejudged.judgement.answer !== "deny" && rejudged.judgement : passedThen(action);
  const repeats = passed ? totals.repeats.offer(action) : undefined;
  const wasRepeat = action.code === "duplicate";
  totals.counts.actions++;
  if (repeats && !wasRepeat) totals.duplicates.push({ ...listed, repeats });
  // The target may be held by a case that is erased or is another release's, and so is not among these.
  const isHeldElsewhere = wasRepeat && !repeats && passed && spec.tools.get(tool)?.oncePer === "target";
  if (passed && !repeats && !isHeldElsewhere && effect !== "read") {
    totals.claims.push({ action: id, case: run.case, at, undated: run.undated, tool, exposure: passed.exposure });
  }
  if (!rejudged || isHeldElsewhere) {
    totals.counts.skipped++;
    return;
  }
  for (const rule of rejudged.matched) totals.unmatched.delete(rule);
  if (repeats) return;
  const { judgement } = rejudged;
  if (effect === "contact" && judgement.answer !== "deny" && !areListed(judgement.recipients ?? [], allowed)) {
    totals.unlisted.push(listed);
  }
  for (const change of changesOf(action, rejudged)) {
    totals.counts[change.change]++;
    totals.changes.push({ ...change, ...listed });
  }
}

/** A call that cannot be judged again still counts towards the tripwires, if the policy of its day let it by. */
function passedThen(action: Action): Action | undefined {
  return action.verdict === "blocked" ? undefined : action;
}
