import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { parseDuration } from "../../base/duration.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { readPrivateKey } from "../../operations/keys.ts";
import { activeReleases, type Promotion, planPromotion, promote } from "../../operations/promote.ts";
import { withAgent } from "../open.ts";
import { commaList, optionsOf, signingKeyOption } from "../options/common.ts";
import { ask, confirm } from "../terminal/ask.ts";
import { checkLines } from "../terminal/check.ts";
import { print, show, table, warn } from "../terminal/output.ts";
import { indented, signOffText } from "../terminal/records.ts";

interface Flags {
  readonly signingKey: string;
  readonly tools?: string[];
  readonly unattended?: string[];
  readonly expires?: number;
  readonly resign?: boolean;
  readonly yes?: boolean;
}

export function register(program: Command): void {
  program
    .command("promote")
    .description("sign a release for the next step of its ramp; needs PASS and a passing drill")
    .addOption(signingKeyOption().makeOptionMandatory())
    .option("--tools <a,b>", "the tools to grant (default: those of its last sign-off)", commaList)
    .option(
      "--unattended <a,b>",
      "contact tools that may answer a case's own reply_to with no approval (default: as last signed)",
      commaList,
    )
    .option("--expires <duration>", "end the sign-off after this long, such as 30d", parseDuration)
    .option("--resign", "sign the same step again, after an expiry or an edit to the safeguards")
    .option("--yes", "do not ask")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<Flags>(command);
      const key = readPrivateKey(options.signingKey);
      await withAgent(options, async ({ ledger, spec }) => {
        const release = options.release ?? (await chooseActive(ledger, spec.name));
        const { tools, unattended, resign } = options;
        const plan = await planPromotion(ledger, spec, { release, key, tools, unattended, resign });
        for (const warning of plan.warnings) warn(warning);
        show(options, planLines(plan));
        const question = `Grant ${plan.tools.join(", ")} at ${plan.percent}%, as ${plan.owner}?`;
        if (plan.obstacles.length === 0 && !options.yes && !(await confirm(question))) {
          throw new ShadowgateError("refused", "nothing was signed", {
            help: "answer yes on a terminal, or pass --yes",
          });
        }
        const signOff = await promote(ledger, plan, { key, expiresIn: options.expires });
        print(options, { sign_off: signOff, tripwires: plan.forecasts }, [`Promoted ${signOffText(signOff)}.`]);
        const unlisted = plan.tools.filter(
          (tool) => !spec.liveTools.includes(tool) && spec.tools.get(tool)?.effect !== "read",
        );
        if (unlisted.length > 0) warn(`the other lock is still closed: add ${unlisted.join(", ")} to live_tools`);
      });
    });
}

async function chooseActive(ledger: Ledger, agent: string): Promise<string | undefined> {
  const active = (await activeReleases(ledger, agent)).map(({ id }) => short(id));
  if (active.length < 2) return undefined;
  const several = `several releases are active, oldest first: ${active.join(", ")}`;
  const chosen = await ask(`${several}. Which one?`);
  if (chosen) return chosen;
  throw new ShadowgateError("invalid_input", several, { help: "name one with --release" });
}

function planLines({ gathered, forecasts, drill, unattended }: Promotion): string[] {
  const tripwires = table(forecasts.map(({ name, text }) => [name, text]));
  return [
    ...checkLines(gathered),
    "",
    ...(tripwires.length === 0
      ? ["No tripwires are set."]
      : ["Tripwires, if the agent goes on as it did in shadow:", ...indented(tripwires)]),
    `Drill: ${drill.passed ? "passed" : "FAILED"}, ${counted(drill.probes.length, "probe")}.`,
    ...unattended.map((tool) => `Unattended: \`${tool}\` will answer each case's own reply_to with no approval.`),
    "",
  ];
}
