import { type Command, Option } from "commander";
import { readReleaseState } from "../../assessments/gather.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { wordsOf } from "../../base/transcript.ts";
import { RULINGS, type Ruling } from "../../base/words.ts";
import type {
  DenialView,
  DifferenceView,
  ReviewItem,
  ReviewQueue,
  RunView,
} from "../../operations/evidence-schemas.ts";
import { reviewQueue, rule, runOfCase, runView } from "../../operations/review.ts";
import { authorityOf } from "../../rollout/authority.ts";
import { withAgent } from "../open.ts";
import { byOption, limitOption, noteOption, optionsOf, personOf, positiveInteger } from "../options/common.ts";
import { print, progress } from "../terminal/output.ts";
import { callText, groundLines, indented } from "../terminal/records.ts";
import { briefTranscript, fullTranscript } from "../terminal/transcript.ts";

interface Flags {
  readonly ruling?: Ruling;
  readonly sample?: number;
  readonly prose?: boolean;
  readonly by?: string;
  readonly note?: string;
  readonly limit: number;
}

const PROSE_HINT = "Rule person_right if the agent's words are wrong, which makes the run riskier.";

export function register(program: Command): void {
  program
    .command("review")
    .description("show a case or rule on it; with no case, list the disagreements that have no ruling, riskier first")
    .argument("[case]")
    .addOption(
      new Option(
        "--ruling <ruling>",
        "on a live run, person_right says that a person would have done otherwise",
      ).choices(RULINGS),
    )
    .option("--sample <n>", "list a random sample of this ramp step's live runs instead", positiveInteger)
    .addOption(
      new Option("--prose", "list the unread sample of runs that match apart from prose instead").conflicts("sample"),
    )
    .addOption(byOption())
    .addOption(noteOption())
    .addOption(limitOption())
    .action(async (caseId: string | undefined, _: unknown, command: Command) => {
      const options = optionsOf<Flags>(command);
      const { ruling, sample, prose, release, note } = options;
      if (caseId === undefined && ruling !== undefined) {
        throw new ShadowgateError("invalid_input", "--ruling needs a case", {
          help: `\`shadowgate review CASE --ruling ${RULINGS.join("|")}\``,
        });
      }
      await withAgent(options, async ({ ledger, spec }) => {
        if (caseId !== undefined) {
          const run = await runOfCase(ledger, spec.name, caseId, release);
          if (ruling === undefined) {
            const view = await runView(ledger, spec, run);
            return print(options, view, runLines(view));
          }
          await rule(ledger, spec.name, run, ruling, { by: personOf(options), note });
          const { outcome = "match" } = await runView(ledger, spec, run);
          const isBesideOutcome = outcome !== "match" && ruling !== "person_right" && !spec.criteria.shadow?.rulings;
          return print(options, { case: caseId, run, ruling }, [
            `Ruled ${ruling} on case ${caseId}.`,
            ...(isBesideOutcome ? ["The run's outcome stands, since `criteria.shadow` has no `rulings: count`."] : []),
          ]);
        }
        const request = {
          release,
          queue: prose ? "prose" : sample === undefined ? "disagreements" : "live",
          limit: sample ?? options.limit,
        } as const;
        const queue = await reviewQueue(ledger, spec, request, progress("runs assessed"));
        const { grant } = authorityOf(await readReleaseState(ledger, spec, queue.release));
        const live = grant && request.queue === "disagreements" ? ["Live runs are listed only by --sample N."] : [];
        print(options, queue, [
          ...queue.runs.flatMap(linesOf),
          closingOf(queue),
          ...(prose && queue.runs.length > 0 ? [PROSE_HINT] : []),
          ...live,
        ]);
      });
    });
}

function closingOf({ runs, waiting }: ReviewQueue): string {
  if (runs.length === 0) return "Nothing waits for a ruling.";
  return `${runs.length} of ${waiting}. Read all of one with: shadowgate review CASE. Rule with: shadowgate review CASE --ruling ${RULINGS.join("|")}`;
}

function linesOf(item: ReviewItem): string[] {
  const lines = [...briefTranscript(item), ...item.differences.flatMap(differenceLines)];
  return [`${item.case}  ${item.outcome ?? item.mode}`, ...indented(lines), ""];
}

function runLines(run: RunView): string[] {
  const { erased, error, differences, reworded, review } = run;
  const lines = [
    ...(erased ? ["This case was erased."] : []),
    ...fullTranscript(run),
    ...(error === undefined ? [] : [`the run ended with an error: ${error}`]),
    ...[...differences, ...reworded].flatMap(differenceLines),
    ...run.denials.flatMap((denial) => denialLines(run, denial)),
    ...(review ? [`ruled ${review.ruling} by ${review.by}${review.note ? `: ${review.note}` : ""}`] : []),
  ];
  return [`${run.case}  ${run.outcome ?? run.mode}`, ...indented(lines)];
}

function denialLines(
  { actions }: RunView,
  { action, was_blocked, code, reason, condition, facts }: DenialView,
): string[] {
  const call = actions.find(({ id }) => id === action);
  // The transcript has the reason and the facts of a call that was blocked.
  if (!call || (was_blocked && !condition)) return [];
  const why = [`why: ${reason ?? code}`, ...(condition ? [condition] : []), ...groundLines({ facts })];
  return [`${was_blocked ? "blocked" : "this config would block"}: ${callText(call)}`, ...indented(why)];
}

/** Prose is shown whole, since the ruling is on it. */
function wordingLines(tool: string, { path, agent, person }: DifferenceView["fields"][number]): string[] {
  const quoted = (who: string, words: unknown): string[] =>
    wordsOf(words)
      .split("\n")
      .map((line, at) => `${(at === 0 ? who : "").padEnd(6)} | ${line}`.trimEnd());
  return [
    `worded differently, in ${path} of ${tool}:`,
    ...indented([...quoted("agent", agent), ...quoted("person", person)]),
  ];
}

function differenceLines({ kind, agent, person, fields }: DifferenceView): string[] {
  if (agent && kind === "other_words") return fields.flatMap((field) => wordingLines(agent.tool, field));
  if (kind === "unfinished") return ["differs: the run did not finish"];
  const sides = (byAgent = "nothing", byPerson = "nothing"): string => `agent ${byAgent}; person ${byPerson}`;
  if (fields.length === 0) return [`differs: ${sides(agent && callText(agent), person && callText(person))}`];
  return fields.map(
    (field) => `differs in ${field.path}: ${sides(JSON.stringify(field.agent), JSON.stringify(field.person))}`,
  );
}
