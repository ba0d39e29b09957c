import type { AgentSpec } from "../base/spec.ts";
import type { HaltCode } from "../base/verdict.ts";
import type { Effect, Stage } from "../base/words.ts";
import type { Control, Grant } from "./control.ts";
import { isInSlice } from "./slice.ts";

/** One release of an agent, as one deployment has it configured, at one moment. */
export interface ReleaseState {
  readonly spec: AgentSpec;
  readonly control: Control;
  readonly release: string;
  readonly now: number;
}

export interface Authority {
  /** `off` while the agent is killed. */
  readonly stage: Stage;
  /** The sign-off that is in force, or would be but for a kill or `mode: off`. */
  readonly grant?: Grant;
  /** Why the release's sign-off is not in force, if it has expired or its safeguards have changed. */
  readonly lapse?: string;
}

export interface Halt {
  readonly code: HaltCode;
  readonly reason: string;
  readonly rule?: string;
}

export function authorityOf(releaseState: ReleaseState): Authority {
  const signed = releaseState.control.grants.get(releaseState.release);
  const lapse = signed && lapseOf(signed, releaseState);
  const grant = lapse ? undefined : signed;
  const stage = grant ? (grant.percent === 100 ? "live" : "canary") : "shadow";
  return { stage: switchedOff(releaseState) ? "off" : stage, grant, lapse };
}

function lapseOf(grant: Grant, { spec, now }: ReleaseState): string | undefined {
  if (grant.safeguards !== spec.digests.safeguards) return "the safeguards have changed since the sign-off";
  return hasExpired(grant, now) ? "the sign-off has expired" : undefined;
}

function hasExpired({ expiresAt }: Grant, now: number): boolean {
  return expiresAt !== undefined && now >= expiresAt;
}

/** What stops every action of an agent, in shadow too. */
export function switchedOff({ spec, control }: ReleaseState): Halt | undefined {
  if (control.kill) return { code: "killed", reason: `\`${spec.name}\` was killed by ${control.kill.by}` };
  return spec.mode === "off"
    ? { code: "agent_off", reason: `\`${spec.name}\` is off, or not in the config` }
    : undefined;
}

/** The grant under which this release may handle a case in this bucket, or why it may not. */
export function grantFor(releaseState: ReleaseState, bucket: number): Grant | Halt {
  const grant = switchedOff(releaseState) ?? grantForBucket(releaseState, bucket);
  if ("code" in grant || releaseState.spec.liveTools.length > 0) return grant;
  return { code: "not_live_tool", reason: "this deployment has no live_tools" };
}

/** Whether a new case should be sent to this release. Where signed slices overlap, it belongs to the newest. */
export function isFirstChoice(releaseState: ReleaseState, bucket: number): boolean {
  const newest = [...releaseState.control.grants.values()].findLast(
    (each) => isInSlice(bucket, each.percent) && !hasExpired(each, releaseState.now),
  );
  return grantFor(releaseState, bucket) === newest;
}

function grantForBucket(releaseState: ReleaseState, bucket: number): Grant | Halt {
  const { grant, lapse } = authorityOf(releaseState);
  if (!grant) return { code: "not_signed", reason: lapse ?? "this release has no sign-off" };
  return isInSlice(bucket, grant.percent)
    ? grant
    : { code: "not_signed", reason: "this case is no longer in the slice" };
}

/**
 * The grant under which a live action may run, or why it may not. Both the sign-off and `live_tools` must list the
 * tool.
 */
export function unlock(releaseState: ReleaseState, bucket: number, tool: string): Grant | Halt {
  const grant = grantForBucket(releaseState, bucket);
  if ("code" in grant) return grant;
  if (!grant.tools.includes(tool)) return { code: "not_granted", reason: `the sign-off does not grant \`${tool}\`` };
  if (!releaseState.spec.liveTools.includes(tool))
    return { code: "not_live_tool", reason: `\`${tool}\` is not in live_tools` };
  return grant;
}

/**
 * A tool's effect. One that was ever not a `read` stays a write until it is reclassified, or else a one-word edit of
 * the config would run it for real in shadow.
 */
export function effectOf({ spec, control }: Pick<ReleaseState, "spec" | "control">, tool: string): Effect {
  const effect = spec.tools.get(tool)?.effect ?? "write";
  return effect === "read" && control.notRead.has(tool) ? "write" : effect;
}

/** Tools that a deployment would run for real, and that no owner has ever signed for. */
export function unsignedTools({ liveTools, tools }: AgentSpec, { everGranted, notRead }: Control): string[] {
  const acts = (tool: string): boolean => tools.get(tool)?.effect !== "read" || notRead.has(tool);
  return liveTools.filter((tool) => acts(tool) && !everGranted.has(tool));
}
