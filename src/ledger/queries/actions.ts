import type { VerdictStatus } from "../../base/verdict.ts";
import type { Ledger } from "../ledger.ts";
import { type Cell, count, select, sql, type Work } from "../stores/store.ts";
import type { Awaited } from "../streams/run.ts";
import type { RecordedAction, RunState } from "../streams/run-state.ts";
import { isPublished } from "./imports.ts";
import { loadRuns, runsOfCase } from "./runs.ts";

export interface FoundAction {
  readonly run: RunState;
  readonly action: RecordedAction;
}

export interface ActionKey {
  readonly at: number;
  readonly run: string;
  readonly number: number;
}

export interface ActionFilter {
  readonly case?: string;
  readonly tool?: string;
  readonly verdict?: VerdictStatus;
  readonly release?: string;
  readonly since?: number;
  /** Only actions older than this one: the last of the page before. */
  readonly before?: ActionKey;
}

export function keyOf({ run, action }: FoundAction): ActionKey {
  return { at: action.at, run: run.id, number: action.number };
}

/** A partial index is used only where the query spells its condition out. */
const BY_VERDICT: Readonly<Record<VerdictStatus, string>> = {
  allowed: "verdict = 'allowed'",
  simulated: "verdict = 'simulated'",
  blocked: "verdict = 'blocked'",
  pending: "verdict = 'pending'",
};

/** A page of an agent's actions, newest first. */
export function* searchActions(
  ledger: Ledger,
  agent: string,
  filter: ActionFilter,
  limit: number,
): Work<FoundAction[]> {
  if (filter.case !== undefined) return (yield* actionsOfCase(ledger, agent, filter.case, filter)).slice(0, limit);
  const { tool, verdict, release, since, before } = filter;
  const conditions: [string, ...Cell[]][] = [["agent = ?", agent], [isPublished("run")]];
  if (tool !== undefined) conditions.push(["tool = ?", tool]);
  if (verdict !== undefined) conditions.push([BY_VERDICT[verdict]]);
  if (release !== undefined) conditions.push(["(SELECT release FROM runs WHERE id = run) = ?", release]);
  if (since !== undefined) conditions.push(["at >= ?", since]);
  if (before) conditions.push(["(at, run, number) < (?, ?, ?)", before.at, before.run, before.number]);
  const where = conditions.map(([condition]) => condition).join(" AND ");
  const query = `SELECT at, run, number FROM actions WHERE ${where} ORDER BY at DESC, run DESC, number DESC LIMIT ?`;
  return yield* load(
    ledger,
    yield* select<ActionKey>(sql(query, ...conditions.flatMap(([, ...values]) => values), limit)),
  );
}

function* actionsOfCase(ledger: Ledger, agent: string, caseId: string, filter: ActionFilter): Work<FoundAction[]> {
  const { tool, verdict, release, since = 0, before } = filter;
  const rows = (yield* runsOfCase(agent, caseId)).filter((row) => row.release === (release ?? row.release));
  return (yield* loadRuns(
    ledger,
    rows.map(({ id }) => id),
  ))
    .flatMap(({ state: run }) => run.actions.map((action) => ({ run, action })))
    .filter(({ action }) => action.tool === (tool ?? action.tool) && action.verdict === (verdict ?? action.verdict))
    .filter((found) => found.action.at >= since && (!before || order(keyOf(found), before) < 0))
    .sort((left, right) => order(keyOf(right), keyOf(left)));
}

function order(left: ActionKey, right: ActionKey): number {
  return (
    left.at - right.at || Number(left.run > right.run) - Number(left.run < right.run) || left.number - right.number
  );
}

/** Every action that a filter finds, newest first, a page at a time. */
export async function* readActions(ledger: Ledger, agent: string, filter: ActionFilter): AsyncGenerator<FoundAction> {
  const size = 200;
  for (let before = filter.before, isMore = true; isMore; ) {
    const next = { ...filter, before };
    const page = await ledger.read(() => searchActions(ledger, agent, next, size));
    yield* page;
    const last = page[size - 1];
    [before, isMore] = [last && keyOf(last), last !== undefined];
  }
}

/** Actions that wait for an approval, or for word of how they ended. */
export function* awaitingActions(
  ledger: Ledger,
  agent: string,
  awaits: Awaited,
  limit: number,
  first: "oldest" | "newest" = "oldest",
): Work<FoundAction[]> {
  const order = first === "oldest" ? "at, run, number" : "at DESC, run DESC, number DESC";
  const query = `SELECT at, run, number FROM actions WHERE agent = ? AND awaits = ? ORDER BY ${order} LIMIT ?`;
  return yield* load(ledger, yield* select<ActionKey>(sql(query, agent, awaits, limit)));
}

export function countAwaiting(agent: string, awaits: Awaited): Work<number> {
  return count("actions WHERE agent = ? AND awaits = ?", agent, awaits);
}

function* load(ledger: Ledger, keys: readonly ActionKey[]): Work<FoundAction[]> {
  const streams = yield* loadRuns(ledger, [...new Set(keys.map(({ run }) => run))]);
  const runs = new Map(streams.map(({ state }) => [state.id, state]));
  return keys.flatMap((key) => {
    const run = runs.get(key.run);
    const action = run?.actions[key.number - 1];
    return run && action ? [{ run, action }] : [];
  });
}
