import type { Trial } from "../base/records.ts";
import type { ReleaseParts } from "../base/spec.ts";
import { type Binding, isSignedBy, type Signature } from "./signature.ts";
import type { Cusum } from "./tripwires/run-length.ts";

/** What an owner grants to one release. */
export interface SignOff {
  readonly release: string;
  readonly percent: number;
  readonly tools: readonly string[];
  /** Contact tools whose messages to a case's own `reply_to` need no approval. */
  readonly unattended?: readonly string[];
  readonly safeguards: string;
  /** The detector for each `false_alarm_every` tripwire, fixed from the shadow rate at signing. */
  readonly detectors: Readonly<Record<string, Cusum>>;
  readonly expiresAt?: number;
}

/** Events that need no signature, because they only record something or lower authority. */
export type UnsignedEvent =
  | { readonly type: "seen"; readonly notRead: readonly string[]; readonly redactionKeyId?: string }
  | { readonly type: "release"; readonly id: string; readonly parts: ReleaseParts; readonly label?: string }
  | ({ readonly type: "trial" } & Omit<Trial, "at">)
  | ({ readonly type: "killed" } & Omit<Kill, "at">)
  | { readonly type: "demoted"; readonly release: string; readonly percent: number; readonly by: string }
  | { readonly type: "resumed_in_shadow"; readonly by: string };

/** Events that raise authority. */
export type SignedStatement =
  | ({ readonly type: "signed_off" } & SignOff)
  | { readonly type: "resumed" }
  | { readonly type: "owner_added"; readonly name: string; readonly publicKey: string }
  | { readonly type: "owner_removed"; readonly name: string }
  | { readonly type: "reclassified"; readonly tool: string };

export type ControlEvent = UnsignedEvent | (SignedStatement & { readonly signature?: Signature; readonly by?: string });

export interface Kill {
  readonly at: number;
  readonly by: string;
  readonly reason?: string;
  /** Set when a tripwire, not a person, flipped the switch. */
  readonly tripwire?: string;
}

export interface Release {
  readonly id: string;
  readonly at: number;
  readonly parts: ReleaseParts;
  /** What an imported file called it. */
  readonly label?: string;
}

/** A verified sign-off, less any demotion since. */
export interface Grant extends SignOff {
  readonly owner: string;
  readonly at: number;
  /**
   * The id of this ramp step: the number of the event that set the percent. Live runs carry it, so that each step is
   * judged on its own runs.
   */
  readonly step: number;
  readonly stepAt: number;
  /** When the release left shadow. */
  readonly liveAt: number;
}

/** The state that an agent's control events add up to. */
export interface Control {
  readonly agent: string;
  isKnown: boolean;
  /** Tools that have been anything but `read`, and not reclassified since. */
  readonly notRead: Set<string>;
  /** Identifies the key that redacted values are digested with, without revealing it. */
  redactionKeyId?: string;
  /** Oldest first. */
  readonly releases: Map<string, Release>;
  readonly trials: Trial[];
  /** Name to public key. */
  readonly owners: Map<string, string>;
  /** By release, in the order in which they left shadow. */
  readonly grants: Map<string, Grant>;
  readonly everGranted: Set<string>;
  /** The kill that is in force. */
  kill?: Kill;
  readonly kills: Kill[];
  /** Changes at each resume, which is how tripwires are reset. */
  epoch: number;
  resumedAt: number;
  /** Events that claimed authority without a valid signature, and so had no effect. */
  readonly ignored: number[];
}

export function emptyControl(agent: string): Control {
  return {
    agent,
    isKnown: false,
    notRead: new Set(),
    releases: new Map(),
    trials: [],
    owners: new Map(),
    grants: new Map(),
    everGranted: new Set(),
    kills: [],
    epoch: 0,
    resumedAt: 0,
    ignored: [],
  };
}

/** Applies one event. Every reader checks signatures here for itself; no stored flag says that one was valid. */
export function applyControl(control: Control, event: ControlEvent, seq: number, binding: Binding): void {
  const { at } = binding;
  control.isKnown = true;
  switch (event.type) {
    case "seen":
      for (const tool of event.notRead) control.notRead.add(tool);
      control.redactionKeyId ??= event.redactionKeyId;
      return;
    case "release":
      control.releases.set(event.id, { id: event.id, at, parts: event.parts, label: event.label });
      return;
    case "trial": {
      const { type: _, ...trial } = event;
      control.trials.push({ ...trial, at });
      return;
    }
    case "killed": {
      const kill = { at, by: event.by, reason: event.reason, tripwire: event.tripwire };
      control.kill ??= kill;
      control.kills.push(kill);
      return;
    }
    case "demoted":
      return demote(control, event.release, event.percent, seq, at);
    case "resumed_in_shadow":
      control.grants.clear();
      return resume(control, seq, at);
    default: {
      const { signature, by: _, ...statement } = event;
      if (isAuthorised(control, statement, signature, binding))
        applySigned(control, statement, signature?.owner ?? "", seq, at);
      else control.ignored.push(seq);
    }
  }
}

/** Until an agent has an owner, anyone may name the first one or reclassify a tool. Nothing else is ever unsigned. */
export function needsSignature(control: Control, { type }: Pick<SignedStatement, "type">): boolean {
  return control.owners.size > 0 || (type !== "owner_added" && type !== "reclassified");
}

function isAuthorised(
  control: Control,
  statement: SignedStatement,
  signature: Signature | undefined,
  binding: Binding,
): boolean {
  if (!needsSignature(control, statement)) return true;
  const publicKey = signature && control.owners.get(signature.owner);
  return signature !== undefined && publicKey !== undefined && isSignedBy(statement, binding, signature, publicKey);
}

function applySigned(control: Control, statement: SignedStatement, owner: string, seq: number, at: number): void {
  switch (statement.type) {
    case "signed_off": {
      const { type: _, ...signOff } = statement;
      const before = control.grants.get(signOff.release);
      const rampStep = before?.percent === signOff.percent ? before : { step: seq, stepAt: at };
      const liveAt = before?.liveAt ?? at;
      if (signOff.percent === 100) control.grants.clear();
      control.grants.set(signOff.release, {
        ...signOff,
        owner,
        at,
        step: rampStep.step,
        stepAt: rampStep.stepAt,
        liveAt,
      });
      for (const tool of signOff.tools) control.everGranted.add(tool);
      return;
    }
    case "resumed":
      return resume(control, seq, at);
    case "owner_added":
      control.owners.set(statement.name, statement.publicKey);
      return;
    case "owner_removed":
      if (control.owners.size === 1) return;
      control.owners.delete(statement.name);
      for (const [release, grant] of control.grants) if (grant.owner === statement.name) control.grants.delete(release);
      return;
    case "reclassified":
      control.notRead.delete(statement.tool);
      return;
  }
}

function demote(control: Control, release: string, percent: number, seq: number, at: number): void {
  const grant = control.grants.get(release);
  if (!grant || !(percent < grant.percent)) return;
  if (percent > 0) control.grants.set(release, { ...grant, percent, step: seq, stepAt: at });
  else control.grants.delete(release);
}

function resume(control: Control, seq: number, at: number): void {
  control.kill = undefined;
  control.epoch = seq;
  control.resumedAt = at;
}
