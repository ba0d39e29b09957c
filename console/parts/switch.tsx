import type { VNode } from "preact";
import { counted } from "../../src/base/text.ts";
import type { Killed } from "../../src/operations/schemas.ts";
import type { ServedStatus } from "../../src/server/schemas/records.ts";
import { change, pathOf } from "../api.ts";
import { ask } from "./confirm.tsx";

export function askToKill(agent: string): void {
  ask({
    title: `Kill ${agent}?`,
    body: (
      <p>
        Every action stops at once, in every process, shadow included. Live cases go back to people. Returning to live
        work takes an owner's key.
      </p>
    ),
    field: "Reason",
    button: `Kill ${agent}`,
    isDangerous: true,
    ifFailed: (
      <p>
        <strong>The agent may still be acting.</strong> Try again, or run <code>shadowgate kill --agent {agent}</code>,
        which needs no server.
      </p>
    ),
    async act(reason) {
      const length = (await change<Killed>("POST", pathOf(agent, "/kill"), { reason })).in_flight?.length;
      if (length === undefined) return `Killed ${agent}. What is in flight could not be read: see the inbox.`;
      const inFlight =
        length === 0 ? "Nothing is in flight." : `${counted(length, "action")} may still finish: see the inbox.`;
      return `Killed ${agent}. ${inFlight}`;
    },
  });
}

export function KillButton({ status: { agent, killed } }: { readonly status: ServedStatus }): VNode {
  // Never disabled: what the page last heard may be out of date, and a second kill does no harm.
  return (
    <button type="button" class={killed ? "kill" : "kill danger"} onClick={() => askToKill(agent)}>
      {killed ? `${agent} is killed` : `Kill ${agent}`}
    </button>
  );
}

export function askToResume(agent: string): void {
  ask({
    title: `Resume ${agent} in shadow?`,
    body: (
      <p>
        This voids every sign-off, so the ramp starts again. To return to the signed stage instead, an owner runs{" "}
        <code>shadowgate resume --signing-key FILE</code>.
      </p>
    ),
    button: "Resume in shadow",
    act: () => change("POST", pathOf(agent, "/resume"), { to: "shadow" }).then(() => `Resumed ${agent} in shadow.`),
  });
}

export function askToDemote(agent: string, release: string, to: number | "shadow"): void {
  const where = to === "shadow" ? to : `${to}%`;
  ask({
    title: `Demote ${agent} to ${where}?`,
    body: (
      <p>Live cases that are no longer in the slice go back to people. Only an owner's signature raises it again.</p>
    ),
    button: `Demote to ${where}`,
    act: () => change("POST", pathOf(agent, "/demote"), { to, release }).then(() => `Demoted ${agent} to ${where}.`),
  });
}
