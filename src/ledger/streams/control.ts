import { applyControl, type Control, type ControlEvent, emptyControl } from "../../rollout/control.ts";
import { refresh, Stream, type StreamKind } from "../log/stream.ts";
import { select, sql, type Work } from "../stores/store.ts";
import { notice } from "./notice.ts";

/** One stream for each agent: its releases, owners, sign-offs and kills. */
export const CONTROL: StreamKind<Control, ControlEvent> = {
  prefix: "agent",
  initial: emptyControl,
  apply(control, event, position) {
    const { agent } = control;
    const { ledger, previous, seq, at } = position;
    applyControl(control, event, seq, { ledger, agent, head: previous, at });
    if (event.type !== "killed") return [];
    const { by, reason, tripwire } = event;
    return [notice(tripwire === undefined ? "killed" : "tripped", agent, position, { by, reason, tripwire })];
  },
};

export type ControlStream = Stream<Control, ControlEvent>;

/** A `Ledger` itself imports this file, to guard against a rollback. */
interface LedgerIdentity {
  readonly id: string;
}

export function controlStream(ledger: LedgerIdentity, agent: string): ControlStream {
  return new Stream(ledger.id, CONTROL, agent);
}

export function* loadControl(ledger: LedgerIdentity, agent: string): Work<ControlStream> {
  const stream = controlStream(ledger, agent);
  yield* refresh(stream);
  return stream;
}

/** Every agent that the ledger has seen. */
export function* listAgents(): Work<string[]> {
  // `0` is the character after `/`, so this is a range of the key and not a scan.
  const query = sql(
    "SELECT stream AS name FROM streams WHERE stream > ? AND stream < ? ORDER BY stream",
    "agent/",
    "agent0",
  );
  return (yield* select<{ name: string }>(query)).map(({ name }) => name.slice("agent/".length));
}
