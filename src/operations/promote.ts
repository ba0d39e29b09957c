import type { KeyObject } from "node:crypto";
import { type Gathered, gatherInFull } from "../assessments/gather.ts";
import { short } from "../base/digest.ts";
import type { Run } from "../base/records.ts";
import type { AgentSpec } from "../base/spec.ts";
import { closest } from "../base/suggest.ts";
import { actingTools } from "../config/tripwires.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { lastRunAt } from "../ledger/queries/runs.ts";
import { now } from "../ledger/stores/store.ts";
import { loadControl } from "../ledger/streams/control.ts";
import type { Release } from "../rollout/control.ts";
import { type Forecast, forecast } from "../rollout/tripwires/forecast.ts";
import { type Drill, drill } from "../trials/drill.ts";
import { changeControl, refused } from "./control.ts";
import type { SignOffView } from "./schemas.ts";
import { appendSigned, ownerOf } from "./signing.ts";
import { signOffView } from "./views.ts";

const ACTIVE_FOR_MS = 24 * 3_600_000;

export interface PromotionRequest {
  readonly release?: string;
  /** By default, those of the release's last sign-off. */
  readonly tools?: readonly string[];
  /** Contact tools that may answer a case's own `reply_to` unapproved. By default, those of the last sign-off. */
  readonly unattended?: readonly string[];
  /** Sign the same step again, after it expired or the safeguards changed. */
  readonly resign?: boolean;
  readonly key: KeyObject;
}

/** What an owner is about to sign, and all that they should see first. */
export interface Promotion {
  readonly gathered: Gathered;
  /** For each tool, the calls in shadow runs that the policy let through. */
  readonly shadowCalls: ReadonlyMap<string, number>;
  readonly owner: string;
  readonly percent: number;
  readonly tools: readonly string[];
  readonly unattended: readonly string[];
  readonly forecasts: readonly Forecast[];
  readonly drill: Drill;
  /** Why it cannot be signed. */
  readonly obstacles: readonly string[];
  /** What does not stop it, and may change the owner's mind. */
  readonly warnings: readonly string[];
  /** The head of the control stream that all this was read at. */
  readonly head: string;
}

type Plan = Omit<Promotion, "obstacles" | "warnings">;

/** Releases that "promote" could mean: the newest, any that is signed, and any still running beside the newest. */
export function activeReleases(ledger: Ledger, agent: string): Promise<Release[]> {
  return ledger.read(function* () {
    const { releases, grants } = (yield* loadControl(ledger, agent)).state;
    const newest = [...releases.values()].at(-1);
    const since = Math.max(newest?.at ?? 0, (yield* now()) - ACTIVE_FOR_MS);
    const active: Release[] = [];
    for (const release of releases.values()) {
      if (release === newest || grants.has(release.id) || ((yield* lastRunAt(agent, release.id)) ?? 0) > since)
        active.push(release);
    }
    return active;
  });
}

/** Gathers the evidence for a release's next step. It changes nothing. */
export async function planPromotion(ledger: Ledger, spec: AgentSpec, request: PromotionRequest): Promise<Promotion> {
  const before = await ledger.read(() => loadControl(ledger, spec.name));
  const owner = ownerOf(before.state, request.key);
  const periods = new Map<string, Map<number, number>>();
  const shadowCalls = new Map<string, number>();
  // Stored assessments are not signed, so no sign-off rests on them.
  const gathered = await gatherInFull(ledger, spec, request.release, ({ run }) => {
    addExposures(periods, spec, run);
    if (run.mode === "shadow") addCalls(shadowCalls, run);
  });
  const { control, release } = gathered.releaseState;

  const percent = targetPercent(gathered, request);
  const tools = [...new Set(request.tools ?? control.grants.get(release)?.tools ?? [])].sort();
  const inherited = control.grants.get(release)?.unattended?.filter((tool) => tools.includes(tool));
  const unattended = [...new Set(request.unattended ?? inherited)].sort();
  const forecasts = spec.tripwires.map((tripwire) => forecast(tripwire, { calls: shadowCalls, periods }, percent));
  const plan = {
    gathered,
    shadowCalls,
    owner,
    percent,
    tools,
    unattended,
    forecasts,
    drill: await drill(spec, ledger),
    head: before.head.hash,
  };
  return { ...plan, obstacles: obstaclesTo(plan, request), warnings: warningsOf(gathered, percent) };
}

/** Signs a plan, unless the agent's authority has changed since the owner was shown it. */
export function promote(
  ledger: Ledger,
  plan: Promotion,
  { key, expiresIn }: { key: KeyObject; expiresIn?: number },
): Promise<SignOffView> {
  const { spec, release } = plan.gathered.releaseState;
  const { percent, tools, forecasts, obstacles } = plan;
  if (obstacles.length > 0)
    throw refused(`release ${short(release)} was not promoted:\n${obstacles.map((line) => `- ${line}`).join("\n")}`);
  return changeControl(ledger, spec.name, function* (control) {
    if (control.head.hash !== plan.head)
      throw refused(`\`${spec.name}\` changed while the promotion was being prepared`, "run it again");
    const detectors = Object.fromEntries(
      forecasts.flatMap(({ name, detector }) => (detector ? [[name, detector]] : [])),
    );
    const expiresAt = expiresIn === undefined ? undefined : (yield* now()) + expiresIn;
    const unattended = plan.unattended.length > 0 ? plan.unattended : undefined;
    const signOff = { release, percent, tools, unattended, safeguards: spec.digests.safeguards, detectors, expiresAt };
    yield* appendSigned(ledger, control, { type: "signed_off", ...signOff }, { key });
    const grant = control.state.grants.get(release);
    if (!grant) throw new Error("a sign-off that was just made did not verify");
    return signOffView(grant);
  });
}

function addCalls(calls: Map<string, number>, { actions }: Run): void {
  for (const { tool, verdict } of actions) if (verdict !== "blocked") calls.set(tool, (calls.get(tool) ?? 0) + 1);
}

function addExposures(periods: Map<string, Map<number, number>>, spec: AgentSpec, run: Run): void {
  for (const tripwire of spec.tripwires) {
    if (tripwire.kind !== "total") continue;
    const sums = periods.get(tripwire.name) ?? new Map<number, number>();
    periods.set(tripwire.name, sums);
    for (const { tool, at, exposure, verdict } of run.actions) {
      if (!exposure || verdict === "pending" || !tripwire.tools.includes(tool)) continue;
      const period = Math.floor(at / tripwire.per);
      sums.set(period, (sums.get(period) ?? 0) + exposure);
    }
  }
}

function targetPercent({ releaseState, authority }: Gathered, { resign }: PromotionRequest): number {
  const { spec, control, release } = releaseState;
  const percent = resign
    ? control.grants.get(release)?.percent
    : spec.ramp.find((step) => step > (authority.grant?.percent ?? 0));
  if (percent !== undefined) return percent;
  if (resign) throw refused(`release ${short(release)} has no sign-off to sign again`, "leave out --resign");
  throw refused(`release ${short(release)} is already live at 100%`, "to change its tools or expiry, add --resign");
}

function obstaclesTo(plan: Plan, { resign }: PromotionRequest): string[] {
  const { gathered, owner, tools, forecasts } = plan;
  const { releaseState, authority, check, criteria } = gathered;
  // Renewing a sign-off that still holds, for no more tools, asks for no more trust than was already given.
  const isRenewal =
    resign &&
    tools.every((tool) => authority.grant?.tools.includes(tool)) &&
    plan.unattended.every((tool) => authority.grant?.unattended?.includes(tool));
  const signer = criteria.signer ?? releaseState.spec.criteria.shadow?.signer ?? owner;
  return [
    ...(releaseState.control.kill ? ["the agent is killed: resume it first"] : []),
    ...(check.result === "PASS" || isRenewal ? [] : check.reasons.map((reason) => `HOLD: ${reason}`)),
    ...(signer === owner ? [] : [`the criteria name \`${signer}\` as the signer, and this is the key of \`${owner}\``]),
    ...(tools.length === 0 ? [`no tools are named: pass --tools ${usedActingTools(plan).join(",")}`.trim()] : []),
    ...tools.flatMap((tool) => toolObstacle(tool, plan) ?? []),
    ...plan.unattended.flatMap((tool) => unattendedObstacle(tool, plan) ?? []),
    ...forecasts.flatMap(({ name, kind, detector, text }) =>
      kind === "drift" && !detector ? [`tripwire \`${name}\` ${text}`] : [],
    ),
    ...plan.drill.probes.flatMap(({ passed, violation, tool }) =>
      passed ? [] : [`the drill failed for \`${tool}\`: ${violation}`],
    ),
  ];
}

function usedActingTools({ gathered: { releaseState }, shadowCalls }: Plan): string[] {
  return actingTools(releaseState.spec.tools).filter((tool) => shadowCalls.has(tool));
}

function warningsOf({ releaseState, warnings }: Gathered, percent: number): string[] {
  return [
    ...warnings,
    percent < 100 &&
      !releaseState.spec.criteria.canary &&
      "`criteria.canary` is missing, so no later step can pass. Once it is added, the runs made until then no longer count",
  ].filter((warning) => warning !== false);
}

function toolObstacle(tool: string, { gathered: { releaseState }, shadowCalls }: Plan): string | undefined {
  const { tools } = releaseState.spec;
  if (tools.has(tool)) return shadowCalls.has(tool) ? undefined : `this release has not used \`${tool}\` in shadow`;
  const meant = closest(tool, tools.keys());
  return `\`${tool}\` is not a tool of this agent${meant ? `: did you mean \`${meant}\`?` : ""}`;
}

function unattendedObstacle(name: string, { gathered: { releaseState }, tools }: Plan): string | undefined {
  const tool = releaseState.spec.tools.get(name);
  if (!tools.includes(name)) return `\`${name}\` is named by --unattended, and is not among the tools that are granted`;
  if (tool?.effect === "contact" && tool.recipient && tool.replyTo) return undefined;
  return `\`${name}\` cannot be unattended: it must be a contact tool with \`recipient\` and \`reply_to\``;
}
