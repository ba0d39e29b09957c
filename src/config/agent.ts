import { checkId } from "../base/id.ts";
import type { AgentSpec, ReleaseParts } from "../base/spec.ts";
import { compileCriteria } from "./criteria.ts";
import { criteriaDigest, DEFAULTS, safeguardsDigest, toolParts } from "./digests.ts";
import type { AgentInput } from "./input.ts";
import { compileLimits } from "./limits.ts";
import { checkHistoryNames } from "./names.ts";
import { webhookOf } from "./notify.ts";
import type { Place } from "./place.ts";
import { extendRelease, type ReleaseInput } from "./release.ts";
import { compileTools } from "./tools.ts";
import { compileTripwires } from "./tripwires.ts";
import { listedTools, positiveDuration } from "./values.ts";
import { compileWatch, type WatchSpec } from "./watch.ts";

/** All that a config says of one agent. */
export interface AgentConfig extends AgentSpec {
  readonly watch?: WatchSpec;
  /** The least age, in milliseconds, at which a case may be erased or pruned for its age. It is in no digest. */
  readonly retainAtLeast?: number;
}

/** Compiles an agent of the right shape. The result means nothing if a problem was reported. */
export function compileAgent(name: string, input: AgentInput, dir: string, place: Place, retainAll = 0): AgentConfig {
  const { lease, approval_expiry: expiry } = input;
  const toolset = compileTools(input, place);
  const settings = {
    criteria: compileCriteria(input.criteria, place.at("criteria")),
    ramp: checkRamp(input.ramp ?? DEFAULTS.ramp, place.at("ramp")),
    tripwires: compileTripwires(input.tripwires ?? [], toolset.tools, place.at("tripwires")),
    limits: compileLimits(input.limits ?? [], toolset.tools, place.at("limits")),
    lease: lease === undefined ? DEFAULTS.lease : positiveDuration(lease, place.at("lease")),
    approvalExpiry:
      expiry === undefined ? DEFAULTS.approvalExpiry : positiveDuration(expiry, place.at("approval_expiry")),
  };
  checkHistoryNames(input, toolset.tools, place);
  return {
    name,
    mode: input.mode ?? "shadow",
    tools: toolset.tools,
    ...settings,
    messages: input.messages ?? [...toolset.tools.values()].every(({ redact }) => redact.length === 0),
    liveTools: listedTools(input.live_tools ?? [], toolset.tools, place.at("live_tools")),
    notify: place.at("notify").attempt(() => webhookOf(input.notify)),
    watch: input.watch && compileWatch(input.watch, dir, place.at("watch")),
    retainAtLeast: Math.max(retainAll, retentionOf(input.retain_at_least, place)),
    release: compileRelease(toolParts(toolset, settings), input.release ?? {}, dir, place.at("release")),
    digests: { safeguards: safeguardsDigest(toolset, settings), criteria: criteriaDigest(toolset, settings) },
  };
}

/** The `retain_at_least` of an agent or of the whole config. One that is not text is reported with the config's shape. */
export function retentionOf(given: unknown, owner: Place): number {
  return typeof given === "string" ? positiveDuration(given, owner.at("retain_at_least")) : 0;
}

/** An agent's name is part of routes, and of the text `agent:sliceKey` that decides a slice. */
export function checkAgentName(name: string, place: Place): void {
  place.attempt(() => checkId(name, "the name of an agent"));
  if (/[/:]/.test(name))
    place.reportKey(`the name of an agent cannot hold \`/\` or \`:\`, as \`${name}\` does`, "use `-`");
}

function checkRamp(ramp: readonly number[], place: Place): readonly number[] {
  for (const [index, percent] of ramp.entries()) {
    const step = place.at(index);
    const before = ramp[index - 1] ?? 0;
    if (percent <= before) step.report(`a ramp must rise, and ${percent} is not above ${before}`);
    // A slice is a whole number of 10,000 buckets.
    if (Number(percent.toFixed(2)) !== percent) step.report(`${percent} has more than 2 decimals`);
  }
  if (ramp.at(-1) !== 100) {
    place.report(`a ramp must end in 100, not ${ramp.at(-1)}`, "steps are percentages, as in `[15, 25, 50, 100]`");
  }
  return ramp;
}

/** Files are added one by one, so that each one that is missing is reported at its own line. */
function compileRelease(tools: ReleaseParts, input: ReleaseInput, dir: string, place: Place): ReleaseParts {
  const { files = [], ...fields } = input;
  for (const key of ["file", "Files"]) {
    if (key in fields)
      place.at(key).reportKey(`\`${key}\` would count a name and no contents`, "did you mean `files`?");
  }
  return files.reduce(
    (parts, file, index) =>
      place.at("files", index).attempt(() => extendRelease(parts, { files: [file] }, dir)) ?? parts,
    extendRelease(tools, fields, dir),
  );
}
