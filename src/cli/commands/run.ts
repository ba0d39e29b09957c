import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { type Case, caseOf } from "../../trials/cases.ts";
import type { Pace } from "../../trials/driver.ts";
import { loadAgentModule, type Site } from "../../trials/module.ts";
import { recordedRelease, recordingsOf } from "../../trials/recordings.ts";
import { type RunTotals, runCases } from "../../trials/run.ts";
import { type SideBySide, sideBySide } from "../../trials/side-by-side.ts";
import { withAgent } from "../open.ts";
import { type CommonOptions, optionsOf } from "../options/common.ts";
import { encodingOption } from "../options/files.ts";
import { concurrencyOption, durationOption } from "../options/trials.ts";
import { casesIn, hostingTrial } from "../process/host-trial.ts";
import { exitWithNo, print, progress, warn } from "../terminal/output.ts";
import { firstRows, sideBySideLines } from "../terminal/trials.ts";

interface Options extends CommonOptions, Pace {
  readonly cases?: string;
  readonly encoding?: string;
  readonly replay?: string;
}

interface Result {
  readonly totals: RunTotals;
  readonly beside?: SideBySide;
}

export function register(program: Command): void {
  program
    .command("run <module>")
    .description("drive an agent through cases, in shadow only; run it again to carry on")
    .option("--cases <file>", "the cases, as JSON Lines or a JSON array")
    .option("--replay <release>", "use an earlier release's cases and recorded reads, then compare the two")
    .addOption(concurrencyOption(4))
    .addOption(durationOption("--timeout", "how long one case may take", "10m"))
    .addOption(encodingOption())
    .action((path: string, _own: unknown, command: Command) => {
      const options = optionsOf<Options>(command);
      return hostingTrial(options, () => run(path, options));
    });
}

async function run(path: string, options: Options): Promise<void> {
  const { cases: file, replay: earlier } = options;
  if (file === undefined && earlier === undefined) {
    throw new ShadowgateError("invalid_input", "there are no cases to run", { help: "give --cases or --replay" });
  }
  const cases = file === undefined ? undefined : await casesIn(file, options, caseOf);
  const { totals, beside } = await withAgent(
    options,
    ({ config: { dir }, ledger, spec }) =>
      earlier === undefined
        ? shadow(path, { ledger, spec, dir }, cases ?? [], options)
        : replay(path, { ledger, spec, dir }, earlier, cases, options),
    { create: earlier === undefined },
  );
  const { release, completed, skipped, errored, unrecorded, stopped = null } = totals;
  const counts = { completed, errored: errored.length, skipped };
  const json = { release, counts, errors: errored, stopped, unrecorded_reads: unrecorded, side_by_side: beside };
  print(options, json, [...linesOf(totals), ...(beside ? ["", ...sideBySideLines(beside)] : [])]);
  if (errored.length > 0 || stopped) exitWithNo();
}

async function shadow(path: string, site: Site, cases: readonly Case[], pace: Pace): Promise<Result> {
  const module = await loadAgentModule(path, site);
  return { totals: await runCases(site, module, cases, { ...pace, onProgress: progressOf(cases.length) }) };
}

async function replay(
  path: string,
  site: Site,
  earlier: string,
  only: readonly Case[] | undefined,
  pace: Pace,
): Promise<Result> {
  const { ledger, spec } = site;
  const source = await recordedRelease(ledger, spec.name, earlier);
  const module = await loadAgentModule(path, { ...site, limitsPerRun: true });
  if (module.agent.release === source.release) {
    throw new ShadowgateError("invalid_input", `this module is still release ${short(source.release)}`, {
      help: "a release gets one run of a case; if the agent has changed, add what changed to its `release`",
    });
  }
  const onProgress = progressOf(only?.length ?? source.runs);
  const totals = await runCases(site, module, recordingsOf(ledger, source, only, warn), { ...pace, onProgress });
  const [first] = totals.redacted;
  if (first !== undefined) {
    const cases = counted(totals.redacted.length, "case");
    throw new ShadowgateError(
      "invalid_input",
      `${cases}, such as \`${first}\`, had redacted input and could not be replayed`,
      {
        help: "give their input with --cases; the other cases have been run",
      },
    );
  }
  return { totals, beside: await sideBySide(ledger, spec, source.release, totals.release) };
}

function progressOf(total: number): (done: number) => void {
  const show = progress("cases run");
  return (done) => show(done, total);
}

function linesOf({ release, completed, skipped, errored, unrecorded, stopped }: RunTotals): string[] {
  const ran = `Ran ${counted(completed + errored.length, "case")} in shadow as release ${short(release)}`;
  const others = [errored.length > 0 && `${errored.length} errored`, skipped > 0 && `${skipped} already run`];
  return [
    `${[ran, ...others.filter(Boolean)].join("; ")}.`,
    ...(stopped ? [`Stopped early: ${stopped}. Run the command again to carry on.`] : []),
    ...firstRows(errored.map((each) => [each.case, each.error])),
    ...firstRows(unrecorded.map((each) => [each.case, `not recorded, so read for real: ${each.tools.join(", ")}`])),
  ];
}
