import { Option } from "commander";
import { parseDuration } from "../base/duration.ts";
import { counted } from "../base/text.ts";
import type { OpenReason } from "../ledger/maintenance/case-ages.ts";
import type { RetentionCounts, RetentionStep } from "../operations/retention.ts";
import { withAgent } from "./open.ts";
import { type CommonOptions, personOf } from "./options/common.ts";
import { confirm } from "./terminal/ask.ts";
import { print, progress, show } from "./terminal/output.ts";
import { indented } from "./terminal/records.ts";

// What `erase --older-than` and `ledger prune` share.

export interface RetentionOptions extends CommonOptions {
  readonly olderThan: string;
  readonly reason?: string;
  readonly yes?: boolean;
  readonly by?: string;
}

const OPEN: Readonly<Record<OpenReason, string>> = {
  running: "still running",
  awaiting_approval: "awaiting approval: see `shadowgate approvals`",
  unknown_ending: "with an action whose ending is unknown: see `shadowgate resolve`",
  unacknowledged: "handed back and not acknowledged: see `shadowgate handbacks`",
};

export function olderThanOption(): Option {
  return new Option("--older-than <duration>", "every closed case with no activity for this long, such as 90d");
}

export function reasonOption(): Option {
  return new Option("--reason <text>", "why, for the record; it is never erased");
}

/** Shows what would go, asks, and then does it. */
export async function removeOldCases(step: RetentionStep, options: RetentionOptions): Promise<void> {
  const age = parseDuration(options.olderThan);
  const { applyRetention, planRetention } = await import("../operations/retention.ts");
  await withAgent(options, async ({ ledger, spec }) => {
    const plan = await planRetention(ledger, spec, step, age);
    const before = new Date(plan.before).toISOString();
    const preview = { agent: spec.name, before, planned: plan.counts };
    const what = step === "erase" ? "erase" : "erase and prune";
    show(options, [
      `To ${what} for good, last active before ${before}: ${sizeOf(plan.counts)}.`,
      ...openLines(plan.counts),
    ]);

    const isEmpty = plan.counts.cases + plan.counts.unjoined_writes === 0;
    // With --yes even an empty plan goes ahead, to clear up after an earlier command that was interrupted.
    if (!options.yes && (isEmpty || !(await confirm("Go ahead?"))))
      return print(options, { ...preview, done: null }, [
        `Nothing was ${step}d${isEmpty ? "" : ": pass --yes to go ahead"}.`,
      ]);

    const onProgress = progress(`cases ${step}d`);
    const who = { by: personOf(options), reason: options.reason ?? `older than ${options.olderThan}` };
    const { not_reached, ...done } = await applyRetention(ledger, spec, plan, who, (cases) =>
      onProgress(cases, plan.counts.cases),
    );
    const space = step === "prune" ? await ledger.reclaim() : undefined;
    print(options, { ...preview, done, space, not_reached }, [
      `${step === "erase" ? "Erased" : "Pruned"} ${sizeOf(done)}.`,
      ...(space ? [space] : []),
      "Not reached:",
      ...indented([...not_reached]),
    ]);
  });
}

function sizeOf({ cases, runs, unjoined_writes: writes }: RetentionCounts): string {
  const unjoined = writes > 0 ? `, and ${counted(writes, "watched write")} that joined no action` : "";
  return `${counted(cases, "case")} with ${counted(runs, "run")}${unjoined}`;
}

function openLines({ open }: RetentionCounts): string[] {
  const lines = (Object.keys(OPEN) as OpenReason[])
    .filter((reason) => open[reason] > 0)
    .map((reason) => `${counted(open[reason], "case")} ${OPEN[reason]}`);
  return lines.length > 0 ? ["Left, because they are open:", ...indented(lines)] : [];
}
