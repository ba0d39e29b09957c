import type { DecidedAction, Decision } from "../../base/records.ts";
import type { Ledger } from "../ledger.ts";
import { refresh, Stream, type StreamKind } from "../log/stream.ts";
import type { Work } from "../stores/store.ts";

export type DecisionEvent =
  | {
      readonly type: "decided";
      readonly source: string;
      /** Names the import that it came from. */
      readonly batch?: string;
      readonly payload?: { readonly actions: readonly DecidedAction[] };
    }
  | { readonly type: "erased"; readonly by: string };

export interface Decisions {
  /** The newest from each source. */
  readonly bySource: Map<string, Decision & { readonly batch?: string }>;
  isErased: boolean;
}

/** One stream for each case: what people and other sources decided. It is apart from runs, which each release adds. */
export const DECISIONS: StreamKind<Decisions, DecisionEvent> = {
  prefix: "case",
  initial: () => ({ bySource: new Map(), isErased: false }),
  apply(decisions, event, { at }) {
    if (event.type === "erased") decisions.isErased = true;
    else {
      const { source, batch, payload } = event;
      const replaced = (decisions.bySource.get(source)?.replaced ?? -1) + 1;
      decisions.bySource.set(source, { source, at, actions: payload?.actions, replaced, batch });
    }
    return [];
  },
};

export type DecisionStream = Stream<Decisions, DecisionEvent>;

export function decisionStream(ledger: Ledger, agent: string, caseId: string): DecisionStream {
  return new Stream(ledger.id, DECISIONS, `${agent}/${caseId}`);
}

/** `erase` marks this stream even where the case has no decision, so the mark holds for releases that come later. */
export function* isCaseErased(ledger: Ledger, agent: string, caseId: string): Work<boolean> {
  const stream = decisionStream(ledger, agent, caseId);
  yield* refresh(stream);
  return stream.state.isErased;
}
