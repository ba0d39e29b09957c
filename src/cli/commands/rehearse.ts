import { randomInt } from "node:crypto";
import { type Command, InvalidArgumentError, Option } from "commander";
import { short } from "../../base/digest.ts";
import { formatDuration } from "../../base/duration.ts";
import { amount, counted, percent } from "../../base/text.ts";
import { caseOf } from "../../trials/cases.ts";
import { recordedRelease, recordingsOf } from "../../trials/recordings.ts";
import { type Rehearsal, type RehearsalOptions, rehearse } from "../../trials/rehearsal/rehearse.ts";
import { type OpenAgent, withAgent } from "../open.ts";
import { type CommonOptions, optionsOf, positiveInteger } from "../options/common.ts";
import { encodingOption } from "../options/files.ts";
import { concurrencyOption, durationOption } from "../options/trials.ts";
import { casesIn, hostingTrial } from "../process/host-trial.ts";
import { exitWithNo, print, progress, table, warn } from "../terminal/output.ts";
import { firstRows } from "../terminal/trials.ts";

interface Options extends CommonOptions, RehearsalOptions {
  readonly cases?: string;
  readonly encoding?: string;
  readonly replay?: string;
}

export function register(program: Command): void {
  program
    .command("rehearse <module>")
    .description("run an agent over recorded cases with simulated tools and seeded faults; exits 1 on HOLD")
    .option("--replay <release>", "whose recorded cases to use (default: the newest release with runs)")
    .option("--cases <file>", "only these of the recorded cases, with the input that the file gives")
    .addOption(durationOption("--duration", "how long to go on", "30s"))
    .addOption(new Option("--runs <n>", "make this many runs instead").argParser(positiveInteger).conflicts("duration"))
    .addOption(
      new Option("--seed <n>", "fixes the faults").argParser(positiveInteger).default(randomInt(1, 1e9), "random"),
    )
    .option("--fault-rate <share>", "the share of calls that meet a fault", share, 0.3)
    .addOption(durationOption("--latency", "the longest delay of a slow call", "500ms"))
    .addOption(concurrencyOption(8))
    .addOption(durationOption("--timeout", "how long one run may take", "2m"))
    .addOption(encodingOption())
    .action((path: string, _own: unknown, command: Command) => {
      const options = optionsOf<Options>(command);
      return hostingTrial(options, () => withAgent(options, (open) => perform(path, open, options)));
    });
}

function share(text: string): number {
  if (Number(text) > 0 && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError("Give a share above 0 and up to 1, such as 0.3.");
}

async function perform(path: string, { config, ledger, spec }: OpenAgent, options: Options): Promise<void> {
  const only = options.cases === undefined ? undefined : await casesIn(options.cases, options, caseOf);
  const recordings = recordingsOf(ledger, await recordedRelease(ledger, spec.name, options.replay), only, warn);
  const site = { ledger, spec, dir: config.dir };
  const rehearsal = await rehearse(path, site, recordings, { ...options, onProgress: progress("runs") });
  print(options, jsonOf(spec.name, options.seed, rehearsal), linesOf(spec.name, options.seed, rehearsal));
  if (rehearsal.reasons.length > 0) exitWithNo();
}

function jsonOf(agent: string, seed: number, { release, cases, reasons, observed, heapGrowth }: Rehearsal): object {
  const { runs, completed, unrecorded, faults, problems, examples, durations } = observed;
  return {
    agent,
    release,
    result: reasons.length === 0 ? "PASS" : "HOLD",
    reasons,
    seed,
    counts: { cases, runs, completed, unrecorded_reads: unrecorded },
    faults,
    problems,
    examples,
    duration_ms: durations,
    heap_growth_bytes: heapGrowth,
  };
}

function linesOf(agent: string, seed: number, { release, cases, reasons, observed, heapGrowth }: Rehearsal): string[] {
  const { runs, completed, unrecorded, faults, problems, examples, durations } = observed;
  const listed = (counts: Readonly<Record<string, number>>): string =>
    Object.entries(counts)
      .map(([name, count]) => `${count} ${name}`)
      .join(", ");
  const times = Object.entries(durations).map(([name, ms]) => `${name} ${formatDuration(ms)}`);
  const size = `${counted(runs, "run")} of ${counted(cases, "case")}`;
  return [
    `${reasons.length === 0 ? "PASS" : "HOLD"}  ${agent}, release ${short(release)}, ${size}`,
    ...reasons.map((reason) => `  ${reason}`),
    "",
    ...table([
      ["completed", `${amount(completed)} (${percent(completed / runs)})`],
      ["faults", listed(faults)],
      ["problems", listed(problems)],
      ...(unrecorded > 0
        ? [["unrecorded", `${counted(unrecorded, "run")} asked for a read or for facts that were not recorded`]]
        : []),
      ["time", times.join(", ")],
      ["memory", `${heapGrowth < 0 ? "" : "+"}${(heapGrowth / 1e6).toFixed(1)} MB after the first round`],
    ]),
    ...firstRows(examples.map((each) => [each.problem, `run ${each.run}`, each.case, each.detail])),
    "",
    `To repeat it, give --seed ${seed} --runs ${runs} with the same other flags.`,
  ];
}
