import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { clipped, counted } from "../../base/text.ts";
import { type Backtest, backtest, type ChangedAction, type ListedAction } from "../../trials/backtest/backtest.ts";
import { POLICY_CHANGES, type PolicyChange } from "../../trials/backtest/policy.ts";
import type { TripwireResult } from "../../trials/backtest/tripwires.ts";
import { recordedRelease } from "../../trials/recordings.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { print, progress, warn } from "../terminal/output.ts";
import { firstRows } from "../terminal/trials.ts";

const ARGS_SHOWN = 60;

const HEADINGS: Readonly<Record<PolicyChange, string>> = {
  blocked: "Newly blocked",
  needs_approval: "Newly sent for approval",
  allowed: "Newly allowed",
  audited: "Newly audited",
};

export function register(program: Command): void {
  program
    .command("backtest")
    .description("show what the policy and tripwires in --config would have done to recorded actions; writes nothing")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      const result = await withAgent(options, async ({ ledger, spec }) =>
        backtest(ledger, spec, await recordedRelease(ledger, spec.name, options.release), progress("runs")),
      );
      if (result.untested.includes("limits")) {
        const undated = counted(result.counts.undated, "run");
        warn(`limits were tried within each run alone for ${undated} imported without \`at\``);
      }
      print(options, result, linesOf(result));
    });
}

function linesOf(result: Backtest): string[] {
  const { agent, release, counts, changes, tripwires, unmatched_rules: unmatched } = result;
  const skipped = counts.skipped > 0 ? `; ${counts.skipped} could not be judged again` : "";
  const sections = POLICY_CHANGES.map((kind) => {
    const rows = changes
      .filter(({ change }) => change === kind)
      .map((each) => [each.case, each.tool, callText(each), causeOf(each)]);
    return [`${HEADINGS[kind]}: ${rows.length}`, ...firstRows(rows).slice(1)];
  });
  return [
    `${agent}, release ${short(release)}: ${counted(counts.actions, "action")} in ${counted(counts.runs, "run")}${skipped}`,
    "",
    ...sections.flat(),
    ...listLines("Newly refused as repeats", result.duplicates),
    ...listLines("To recipients that are not listed", result.unlisted_recipients),
    ...matchingLines(result),
    ...tripwires.flatMap(tripwireLines),
    ...(unmatched.length > 0 ? ["", `Rules that matched nothing: ${unmatched.join(", ")}`] : []),
  ];
}

/** Either the new rule is too strict here, or people's own decision broke it. Only the conversation tells which. */
function matchingLines({ release, changes }: Backtest): string[] {
  const matching = changes.filter(({ change, outcome }) => change === "blocked" && outcome === "match");
  if (matching.length === 0) return [];
  const rows = matching.map((each) => {
    const facts = Object.entries(each.facts_read ?? {}).map(
      ([path, value]) => `${path} = ${clipped(JSON.stringify(value), ARGS_SHOWN)}`,
    );
    return [each.case, each.tool, callText(each), [causeOf(each), facts.join(", ")].filter(Boolean).join(": ")];
  });
  const runs = counted(new Set(matching.map((each) => each.case)).size, "run");
  return [
    "",
    `Newly blocked where the agent matched the decision: ${counted(matching.length, "call")} in ${runs}`,
    ...firstRows(rows).slice(1),
    "Either the config is too strict there, or the decision departs from it. To read a conversation:",
    `  shadowgate review CASE --release ${short(release)}`,
  ];
}

/** A rule that failed is named in its reason, which also says why. */
function causeOf({ rule, reason, code }: ChangedAction): string {
  return (code === "denied" ? rule : (reason ?? rule)) ?? "";
}

function callText({ summary, args }: ChangedAction): string {
  return clipped(summary ?? JSON.stringify(args), ARGS_SHOWN);
}

function listLines(heading: string, actions: readonly ListedAction[]): string[] {
  const rows = actions.map((each) => [each.case, each.tool, clipped(JSON.stringify(each.args), ARGS_SHOWN)]);
  return [`${heading}: ${rows.length}`, ...firstRows(rows).slice(1)];
}

function tripwireLines({ name, trips, note }: TripwireResult): string[] {
  const rows = trips.map((trip) => [trip.case, trip.at, trip.reason]);
  return ["", `Tripwire ${name}: ${note ?? counted(trips.length, "trip")}`, ...firstRows(rows).slice(1)];
}
