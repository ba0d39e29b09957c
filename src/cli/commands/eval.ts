import { statSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { short } from "../../base/digest.ts";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import { holdsRedacted } from "../../base/redact.ts";
import { counted } from "../../base/text.ts";
import type { Pace } from "../../trials/driver.ts";
import { type AddOptions, appendEval, evalFrom } from "../../trials/eval/add.ts";
import { type EvalCase, evalCaseOf } from "../../trials/eval/cases.ts";
import { type EvalResult, runEvals } from "../../trials/eval/eval.ts";
import { evalJson, junitOf, problemOf } from "../../trials/eval/results.ts";
import { type OpenAgent, withAgent } from "../open.ts";
import { type CommonOptions, optionsOf } from "../options/common.ts";
import { concurrencyOption, durationOption, upTo } from "../options/trials.ts";
import { casesIn, hostingTrial } from "../process/host-trial.ts";
import { criteriaLines } from "../terminal/check.ts";
import { exitWithNo, print, progress, warn } from "../terminal/output.ts";
import { firstRows } from "../terminal/trials.ts";

const MOST_REPEATS = 100;

interface Options extends CommonOptions, Pace, AddOptions {
  readonly cases?: string;
  readonly repeats: number;
  readonly junit?: string;
}

export function register(program: Command): void {
  program
    .command("eval <module>")
    .description("run an agent on fixed cases with known answers; exits 1 on HOLD")
    .option("--cases <file>", "the file of evals (default: evals/AGENT.jsonl beside the config)")
    .option("--repeats <n>", "how many times to run each case", upTo(MOST_REPEATS), 1)
    .option("--junit <file>", "also write the results as JUnit XML")
    .addOption(concurrencyOption(4))
    .addOption(durationOption("--timeout", "how long one case may take", "10m"))
    .action((path: string, _own: unknown, command: Command) => {
      const options = optionsOf<Options>(command);
      return hostingTrial(options, () => withAgent(options, (open) => evaluate(path, open, options), { create: true }));
    })
    .command("add <case>")
    .description("make a permanent eval of a recorded case, with its reads")
    .option("--source <name>", "whose decision is the answer (default: the criteria's source)")
    .option("--expect <json>", "the answer itself, as a list of { tool, args }", json)
    .action((id: string, _own: unknown, command: Command) => {
      const options = optionsOf<Options>(command);
      return withAgent(options, (open) => add(id, open, options));
    });
}

function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`It is not JSON: ${messageOf(error)}.`);
  }
}

function fileOf({ config, spec }: OpenAgent, options: Options): string {
  return options.cases ?? join(config.dir, "evals", `${spec.name}.jsonl`);
}

function evalsIn(file: string, { spec }: OpenAgent): Promise<EvalCase[]> {
  return casesIn(file, {}, (record) => evalCaseOf(spec, record));
}

async function evaluate(path: string, open: OpenAgent, options: Options): Promise<void> {
  const { config, ledger, spec } = open;
  const file = fileOf(open, options);
  if (!holdsAnything(file)) {
    throw new ShadowgateError("not_found", `there are no evals at ${file}`, {
      help: "add a recorded case with `shadowgate eval add CASE`, or name a file with --cases",
    });
  }
  const site = { ledger, spec, dir: config.dir };
  const result = await runEvals(path, site, await evalsIn(file, open), { ...options, onProgress: progress("runs") });
  if (options.junit !== undefined) {
    await mkdir(dirname(options.junit), { recursive: true });
    await writeFile(options.junit, junitOf(spec.name, result));
  }
  print(options, evalJson(spec.name, result), linesOf(spec.name, result));
  if (result.check.result === "HOLD") exitWithNo();
}

function linesOf(agent: string, { release, repeats, check, cases }: EvalResult): string[] {
  const consistent = cases.filter(({ isConsistent }) => isConsistent).length;
  const reworded = cases.filter(({ worst }) => worst.reworded.length > 0).length;
  const rows = cases.flatMap((result) => {
    const { outcome } = result.worst;
    const problem = problemOf(result);
    const share = repeats > 1 ? ` in ${result.outcomes.filter((each) => each === outcome).length} of ${repeats}` : "";
    return problem === undefined ? [] : [[result.case, outcome + share, problem]];
  });
  return [
    `${check.result}  ${agent}, release ${short(release)}, ${counted(cases.length, "eval")}`,
    "",
    ...criteriaLines(check),
    ...firstRows(rows),
    ...(reworded > 0
      ? ["", `In ${counted(reworded, "case")} the prose differs, and was not judged; --json shows it.`]
      : []),
    ...(repeats > 1 ? ["", `${consistent} of ${cases.length} took the same actions in all ${repeats} runs.`] : []),
  ];
}

async function add(id: string, open: OpenAgent, options: Options): Promise<void> {
  const file = fileOf(open, options);
  const added = await evalFrom(open.ledger, open.spec, id, options);
  if (holdsAnything(file) && (await evalsIn(file, open)).some((existing) => existing.id === id)) {
    throw new ShadowgateError("invalid_input", `case \`${id}\` is already an eval`, {
      place: file,
      help: "edit its line, or remove the line and add the case again",
    });
  }
  await appendEval(file, added);
  const { expected, reads, basis, hasInput, isWithheld } = added;
  if (!hasInput) warn(`case \`${id}\` was recorded without its input: add what the agent needs to its line`);
  if (isWithheld)
    warn("its input or reads hold `[redacted]`, so redacted values are not compared until you fill them in");
  if (reads.some(({ facts = null }) => holdsRedacted(facts)))
    warn("its facts hold `[redacted]`, which rules will see in place of the values until you fill them in");
  const answer = expected.map(({ tool }) => tool).join(", ") || "no action";
  print(options, { case: id, file, expected, reads: reads.length }, [
    `Added ${id} to ${file}, with ${counted(reads.length, "recorded read")}.`,
    `It expects ${answer}, from ${basis}.`,
  ]);
}

function holdsAnything(file: string): boolean {
  return Boolean(statSync(file, { throwIfNoEntry: false })?.size);
}
