import { isObject } from "../../base/json.ts";
import type { Decision, Run, RunEvidence } from "../../base/records.ts";
import { LIVE_SOURCE } from "../../base/words.ts";
import type { Ledger } from "../ledger.ts";
import { select, sql, type Work } from "../stores/store.ts";
import { loadDecisions } from "../streams/decisions.ts";
import { findingsOf } from "../streams/writes.ts";
import { handlerOf, loadRuns, type RunRow, runsOfCases, runsOfRelease } from "./runs.ts";

/** So many runs are loaded at once. */
export const EVIDENCE_PAGE = 100;

export type RunKey = Pick<RunRow, "id" | "case_id" | "mode">;

export interface LoadedEvidence extends RunEvidence {
  /** The number of the run's last event. */
  readonly seq: number;
}

export function* runsWithIds(ids: readonly string[]): Work<RunKey[]> {
  if (ids.length === 0) return [];
  return yield* select<RunKey>(sql("SELECT id, case_id, mode FROM runs WHERE id IN (?) ORDER BY id", ids));
}

/** Every run of a release with its decisions and findings, oldest first. Memory holds one page at a time. */
export async function* readEvidence(
  ledger: Ledger,
  { agent, release }: { readonly agent: string; readonly release: string },
): AsyncGenerator<LoadedEvidence> {
  let after: string | undefined = "";
  while (after !== undefined) {
    const from: string = after;
    const page = await ledger.read(function* () {
      return yield* loadEvidence(ledger, agent, yield* runsOfRelease(agent, release, from, EVIDENCE_PAGE));
    });
    yield* page;
    after = page.length === EVIDENCE_PAGE ? page.at(-1)?.run.id : undefined;
  }
}

export function* loadEvidence(ledger: Ledger, agent: string, rows: readonly RunKey[]): Work<LoadedEvidence[]> {
  const runs = yield* loadRuns(
    ledger,
    rows.map(({ id }) => id),
  );
  const decisions = yield* loadDecisions(
    ledger,
    agent,
    rows.map((row) => row.case_id),
  );

  const assigning = (yield* runsOfCases(
    agent,
    rows.map((row) => row.case_id),
  )).filter(({ handler }) => handler);
  const observed = new Set(rows.filter(({ mode }) => mode === "shadow").map((row) => row.case_id));
  const acted = assigning.filter(
    (row) => row.mode === "live" && row.status === "completed" && observed.has(row.case_id),
  );
  const liveRuns = new Map(
    (yield* loadRuns(
      ledger,
      acted.map(({ id }) => id),
    )).map(({ state }) => [state.case, state]),
  );
  const handlers = new Map(assigning.map((row) => [row.case_id, handlerOf([row])]));
  const findings = yield* findingsOf(
    agent,
    rows.filter(({ mode }) => mode === "live").map(({ id }) => id),
  );

  return runs.map(({ state: run, head }, index) => {
    const recorded = decisions[index]?.state.bySource ?? new Map<string, Decision>();
    const live = recorded.has(LIVE_SOURCE) ? undefined : liveRuns.get(run.case);
    return {
      run,
      seq: head.seq,
      handler: handlers.get(run.case),
      decisions: [...recorded.values(), ...(live ? [liveDecision(live)] : [])],
      findings: findings.filter((finding) => finding.run === run.id),
    };
  });
}

/** What the live release did on a case, as a reference for the releases that observed it. */
function liveDecision({ at, actions, erased }: Run): Decision {
  const done = actions.flatMap(({ tool, args, digests, facts, effect, verdict, state }) =>
    effect !== "read" && verdict === "allowed" && state !== "failed" && isObject(args)
      ? [{ tool, args, digests, facts }]
      : [],
  );
  return { source: LIVE_SOURCE, at, actions: erased ? undefined : done, replaced: 0 };
}
