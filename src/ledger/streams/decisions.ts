import type { DecidedAction, Decision } from "../../base/records.ts";
import type { Ledger } from "../ledger.ts";
import { loadAll, refresh, Stream, type StreamKind } from "../log/stream.ts";
import { unpublishedImports } from "../queries/imports.ts";
import { select, sql, together, type Work } from "../stores/store.ts";
import { staleMark } from "./stale-mark.ts";

export interface Decided {
  readonly type: "decided";
  /** The import that staged it. It must follow `type`, which is where `verify` and checkpoints look for it. */
  readonly import?: string;
  readonly source: string;
  readonly payload?: { readonly actions: readonly DecidedAction[] };
}

export type DecisionEvent = Decided | { readonly type: "erased"; readonly by: string };

export interface Decisions {
  /** The newest from each source. */
  readonly bySource: Map<string, Decision>;
  isErased: boolean;
  /** Set if the stream ends in staged events: their import, and the head that it had before them. */
  staged?: { readonly import: string; readonly seq: number; readonly hash: string };
}

function decisionsHiding(unpublished: ReadonlySet<string>): StreamKind<Decisions, DecisionEvent> {
  return {
    prefix: "case",
    initial: () => ({ bySource: new Map(), isErased: false }),
    apply(decisions, event, position) {
      const { at, seq, previous, stream } = position;
      const from = event.type === "decided" ? event.import : undefined;
      if (from !== undefined && unpublished.has(from)) {
        decisions.staged ??= { import: from, seq: seq - 1, hash: previous };
        return [];
      }
      decisions.staged = undefined;
      if (event.type === "erased") decisions.isErased = true;
      else {
        const { source, payload } = event;
        const replaced = (decisions.bySource.get(source)?.replaced ?? -1) + 1;
        decisions.bySource.set(source, { source, at, actions: payload?.actions, replaced });
      }
      // An import lists the cases that it changed, a batch in a row.
      if (from !== undefined) return [];
      // An agent's name holds no `/`, and a case's id may.
      const [, agent = "", ...caseId] = stream.split("/");
      return [staleMark(agent, { case: caseId.join("/") }, position)];
    },
  };
}

/** One stream for each case: what people and other sources decided. It is apart from runs, which each release adds. */
export const DECISIONS = decisionsHiding(new Set());

export type DecisionStream = Stream<Decisions, DecisionEvent>;

/** A case's stream with all that it holds, staged or not. Decisions that are to count come from `loadDecisions`. */
export function decisionStream(ledger: Ledger, agent: string, caseId: string): DecisionStream {
  return new Stream(ledger.id, DECISIONS, `${agent}/${caseId}`);
}

/** The decisions on each of these cases, without those that are staged. */
export function* loadDecisions(ledger: Ledger, agent: string, caseIds: readonly string[]): Work<DecisionStream[]> {
  if (caseIds.length === 0) return [];
  const unpublished = new Set<string>();
  function* findUnpublished(): Work<void> {
    for (const id of yield* unpublishedImports()) unpublished.add(id);
  }
  const kind = decisionsHiding(unpublished);
  const streams = caseIds.map((id) => new Stream(ledger.id, kind, `${agent}/${id}`));
  // The two share a round trip, and the first has its answer before the second folds anything.
  yield* together(findUnpublished(), loadAll(streams));
  return streams;
}

export function* loadCaseDecisions(ledger: Ledger, agent: string, caseId: string): Work<DecisionStream> {
  return (yield* loadDecisions(ledger, agent, [caseId]))[0] as DecisionStream;
}

/** `erase` marks this stream even where the case has no decision, so the mark holds for releases that come later. */
export function* isCaseErased(ledger: Ledger, agent: string, caseId: string): Work<boolean> {
  const stream = decisionStream(ledger, agent, caseId);
  yield* refresh(stream);
  return stream.state.isErased;
}

/** Which of these cases have been erased. */
export function* erasedAmong(agent: string, caseIds: readonly string[]): Work<Set<string>> {
  const start = `${DECISIONS.prefix}/${agent}/`;
  const query = `SELECT stream FROM events WHERE stream IN (?) AND body LIKE '%"type":"erased"%'`;
  const rows = yield* select<{ stream: string }>(
    sql(
      query,
      caseIds.map((id) => start + id),
    ),
  );
  return new Set(rows.map(({ stream }) => stream.slice(start.length)));
}
