import type { Json } from "../../base/json.ts";
import type { Action } from "../../base/records.ts";
import type { AgentSpec } from "../../base/spec.ts";
import { type CallIdentity, identify, isWithinTolerance } from "../../identity/call.ts";
import { comparable, lacksDigest } from "../../identity/redaction.ts";

interface Earlier {
  readonly action: Action;
  readonly identity: CallIdentity;
}

/** Finds the recorded calls that `target` and `once_per` would refuse as repeats, had every action been live. */
export class Repeats {
  readonly #spec: AgentSpec;
  /** The action that holds each target, across cases. */
  readonly #targets = new Map<string, string>();
  #inRun = new Map<string, Earlier[]>();

  constructor(spec: AgentSpec) {
    this.#spec = spec;
  }

  beginRun(): void {
    this.#inRun = new Map();
  }

  /** The id of the action that a call would repeat. If there is none, the call is taken to have been made. */
  offer(action: Action): string | undefined {
    const tool = this.#spec.tools.get(action.tool);
    const { args, digests } = action;
    if (!tool || tool.effect === "read" || args === undefined || lacksDigest({ args, digests }, tool.redact)) return;
    // A digest stands for its value as well as the value would, so no key is needed.
    const known: Json = comparable({ args, digests });
    const identity = identify({ ...tool, redact: [] }, { tool: tool.name, args: known }, undefined);
    const [repeat] = identity.repeat ?? [];
    const [target] = identity.target ?? [];
    if (repeat === undefined) return;

    const alike = this.#inRun.get(repeat) ?? [];
    // As in the gate, a message in other words is a retry only while the first is in doubt.
    const isRepeated = (earlier: Earlier): boolean =>
      earlier.identity.call[0] === identity.call[0] ||
      ((tool.effect !== "contact" || earlier.action.state !== "succeeded" || tool.target !== undefined) &&
        isWithinTolerance(tool, earlier.identity, identity));
    const first = alike.find(isRepeated)?.action.id ?? (target && this.#targets.get(target));
    if (first || !mayHaveHappened(action)) return first;
    this.#inRun.set(repeat, alike);
    alike.push({ action, identity });
    if (target) this.#targets.set(target, action.id);
    return;
  }
}

function mayHaveHappened({ state, approval, origin }: Action): boolean {
  return state !== "failed" && approval?.status !== "rejected" && origin !== "overruled";
}
