import type { AgentSpec, ReleaseParts } from "../base/spec.ts";
import { releaseId } from "../config/release.ts";
import { agentAccess } from "../ledger/access.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { refresh } from "../ledger/log/stream.ts";
import { now, type Work } from "../ledger/stores/store.ts";
import { type ControlStream, controlStream } from "../ledger/streams/control.ts";
import { type RunStream, runStream } from "../ledger/streams/run.ts";
import type { ReleaseState } from "../rollout/authority.ts";
import type { Control, ControlEvent, Release } from "../rollout/control.ts";
import { redactionKey } from "./redaction-key.ts";

const RECENT_RUNS = 16;

export type NewRelease = Omit<Release, "at">;

/** One release of one agent, as this process has it configured, on one ledger. */
export interface Deployment {
  readonly ledger: Ledger;
  readonly spec: AgentSpec;
  readonly release: NewRelease;
  /** Kept between steps, and refreshed inside each. */
  readonly control: ControlStream;
  /** The runs whose attempts ended last, so that a case of many turns is not read from its start for each. */
  readonly recent: RunStream[];
  /** Set by trials, which repeat a customer's cases within seconds: in shadow, limits then count each run alone. */
  readonly limitsPerRun?: boolean;
}

export function deploy(ledger: Ledger, spec: AgentSpec, parts: ReleaseParts = spec.release): Deployment {
  return {
    ledger,
    spec,
    release: { id: releaseId(parts), parts },
    control: controlStream(ledger, spec.name),
    recent: [],
  };
}

/** Keeps the run of an attempt that has ended. */
export function keepRun({ recent }: Deployment, run: RunStream): void {
  if (recent.push(run) > RECENT_RUNS) recent.shift();
}

/** A run's stream, to be refreshed before use. A kept one is handed over, so no two open attempts share it. */
export function takeRun({ ledger, recent }: Deployment, id: string): RunStream {
  const at = recent.findLastIndex((run) => run.state.id === id);
  return (at < 0 ? undefined : recent.splice(at, 1)[0]) ?? runStream(ledger, id);
}

/** Loads the agent's authority as it is now. */
export function* loadReleaseState({ spec, release, control }: Deployment): Work<ReleaseState> {
  yield* refresh(control);
  return { spec, release: release.id, control: control.state, now: yield* now() };
}

/** The events that tell the ledger what it does not yet know of an agent, its tools' effects and its releases. */
export function introductions(control: Control, spec: AgentSpec, releases: readonly NewRelease[]): ControlEvent[] {
  const notRead = [...spec.tools.values()]
    .filter(({ name, effect }) => effect !== "read" && !control.notRead.has(name))
    .map(({ name }) => name);
  return [
    ...(notRead.length > 0 || !control.isKnown ? [{ type: "seen", notRead } as const] : []),
    ...releases
      .filter(({ id }) => !control.releases.has(id))
      .map((release) => ({ type: "release", ...release }) as const),
  ];
}

export async function introduce({ ledger, spec, control }: Deployment, releases: readonly NewRelease[]): Promise<void> {
  // A missing or wrong key is met here, at the start, and not by a live call.
  await redactionKey(ledger, spec);
  await ledger.transact(agentAccess(spec.name), function* () {
    yield* refresh(control);
    yield* control.append(introductions(control.state, spec, releases));
  });
}
