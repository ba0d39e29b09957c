import type { KeyObject } from "node:crypto";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import { asId } from "../base/id.ts";
import { agentAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { readHeads, refresh } from "../ledger/log/stream.ts";
import { headInFormat1, isFormat1, killInFormat1 } from "../ledger/maintenance/before-migration.ts";
import { awaitingActions } from "../ledger/queries/actions.ts";
import { now, type Work } from "../ledger/stores/store.ts";
import { type ControlStream, controlStream } from "../ledger/streams/control.ts";
import { changeControl, refused } from "./control.ts";
import { type Persistence, persist, persistFor } from "./persist.ts";
import type { ActionView, Killed, Resumed } from "./schemas.ts";
import { appendSigned } from "./signing.ts";
import { actionView, signOffView } from "./views.ts";

/** Long enough for a failover, or for a long transaction of another writer. */
const KILL_PATIENCE = 30 * 60_000;
const MIGRATION_PATIENCE = 4_000;
const IN_FLIGHT_SHOWN = 100;
const REASON_LENGTH = 2_000;

export interface KillRequest {
  readonly by: string;
  readonly reason?: string;
}

/**
 * Stops every action of an agent, in every process. It needs no key and no config. It goes ahead of other writers, and
 * outlasts an outage of the ledger.
 */
export async function kill(
  ledger: Ledger,
  agent: string,
  request: KillRequest,
  persistence: Persistence = persistFor(KILL_PATIENCE),
): Promise<Killed> {
  await writeKill(ledger, agent, request, persistence);
  // The switch is off. Nothing that fails from here on may make it look otherwise.
  await migrateAfterKill(ledger).catch(() => undefined);
  return describeKill(ledger, agent);
}

/** The kill itself, in whichever format the ledger has. */
export async function writeKill(
  ledger: Ledger,
  agent: string,
  { by, reason }: KillRequest,
  persistence: Persistence,
): Promise<void> {
  const event = { type: "killed", by: asId(by), reason: reason?.slice(0, REASON_LENGTH).toWellFormed() } as const;
  // If this is the head, an earlier attempt was committed and only its answer was lost.
  let appended: string | undefined;

  function* append(): Work<void> {
    const control = yield* controlEvenIfDamaged(ledger, agent);
    if (control.head.seq === 0) throw neverSeen(ledger, agent);
    if (control.head.hash === appended) return;
    yield* control.append([event]);
    appended = control.head.hash;
  }

  function* appendInAnyFormat(): Work<void> {
    if (!(yield* isFormat1())) return yield* append();
    const head = yield* headInFormat1(agent);
    if (!head) throw neverSeen(ledger, agent);
    if (head.hash !== appended) appended = (yield* killInFormat1(ledger.id, agent, head, event)).hash;
  }

  await persist(persistence, (urgent) => {
    const access = { ...urgent, ...agentAccess(agent) };
    return ledger.isMigrated ? ledger.transact(access, append) : ledger.transactInAnyFormat(access, appendInAnyFormat);
  });
}

/** Whoever kills will next want to see what happened, and no other command works on an older ledger. */
export function migrateAfterKill(ledger: Ledger): Promise<void> {
  return ledger.migrate(MIGRATION_PATIENCE);
}

export async function describeKill(ledger: Ledger, agent: string): Promise<Killed> {
  const inFlight = await ledger
    .transact({ locks: [], urgent: true }, () => runningActions(ledger, agent))
    .catch(() => null);
  return { agent, in_flight: inFlight };
}

function neverSeen({ location }: Ledger, agent: string): ShadowgateError {
  return refused(
    `the ledger ${location} has never seen \`${agent}\`, so NOTHING WAS STOPPED`,
    "the agent uses another ledger or another name: check --ledger, SHADOWGATE_LEDGER and --agent",
  );
}

/** What must be said of any error on the way to a kill. A commit whose answer was lost may still have taken effect. */
export function notKilled(error: unknown, who: string): ShadowgateError {
  const warning = `NOT KILLED, as far as is known, so ${who} may still be acting`;
  if (!(error instanceof ShadowgateError))
    return new ShadowgateError("ledger_unavailable", `${warning}: ${messageOf(error)}`, { cause: error });
  const problem = `${warning}: ${error.place ? `${error.place}  ` : ""}${error.problem}`;
  return new ShadowgateError(error.code, problem, { help: error.help, cause: error });
}

/** Processes that read the stream before it was damaged are still acting. They follow its head, so the kill goes there. */
function* controlEvenIfDamaged(ledger: Ledger, agent: string): Work<ControlStream> {
  const control = controlStream(ledger, agent);
  try {
    yield* refresh(control);
  } catch (error) {
    const head = (yield* readHeads([control])).get(control.name);
    if (!(error instanceof ShadowgateError) || !head) throw error;
    control.head = head;
  }
  return control;
}

function* runningActions(ledger: Ledger, agent: string): Work<ActionView[]> {
  const at = yield* now();
  // An outage leaves a backlog of `unknown` actions, which must not crowd out those that are running.
  const open = yield* awaitingActions(ledger, agent, "ending", IN_FLIGHT_SHOWN, "newest");
  return open.map((found) => actionView(found, at)).filter(({ state }) => state === "running");
}

/** Lifts a kill. With an owner's key the sign-offs hold again; with none, they are void and the agent is in shadow. */
export function resume(ledger: Ledger, agent: string, { by, key }: { by: string; key?: KeyObject }): Promise<Resumed> {
  return changeControl(ledger, agent, function* (control) {
    if (!control.state.kill)
      throw refused(`\`${agent}\` is not killed`, "to leave live work, use `shadowgate demote --to shadow`");
    if (key) yield* appendSigned(ledger, control, { type: "resumed" }, { key });
    else yield* control.append([{ type: "resumed_in_shadow", by: asId(by) }]);
    return { agent, sign_offs: [...control.state.grants.values()].map(signOffView) };
  });
}
