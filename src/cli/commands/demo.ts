import { join } from "node:path";
import { type Command, Option } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { makeFolder } from "../demo/folder.ts";
import { type Story, type Twists, tell } from "../demo/story.ts";
import { type CommonOptions, optionsOf } from "../options/common.ts";
import { DEFAULT_ADDRESS, serveUntilStopped } from "../process/serve.ts";
import { print, show, warn } from "../terminal/output.ts";
import { indented } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("demo")
    .description("take an example refund agent from shadow to a canary, in a folder of its own")
    .option("--out <dir>", "a new or empty folder to work in (default: a new temporary one)")
    .addOption(new Option("--typo", "mistype the limit in the prompt").conflicts(["badChange", "promptEdit"]))
    .addOption(new Option("--bad-change", "once live, make the model refund everything").conflicts("promptEdit"))
    .option("--prompt-edit", "once live, edit the prompt")
    .addOption(new Option("--serve [address]", "then open the console on its data").preset(DEFAULT_ADDRESS))
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf<Twists & { out?: string; serve?: string }>(command);
      const isScripted = !process.env.SHADOWGATE_MODEL_URL;
      checkFlags(options, isScripted);
      const dir = makeFolder(options.out);
      const model = isScripted ? "a script, not a language model" : process.env.SHADOWGATE_MODEL;
      show(options, [`A refund agent for an invented shop. Its model is ${model}.`, ""]);
      // The ledger is named here so that SHADOWGATE_LEDGER can never point the demo at a real one.
      const file = join(dir, ".shadowgate", "ledger.db");
      const story = await Ledger.use(file, { create: true }, (ledger) =>
        tell(dir, ledger, options, (heading, lines) => show(options, [heading, ...indented(lines), ""])),
      );
      print(options, { folder: dir, scripted: isScripted, ...story }, closingLines(dir, story));
      if (process.env.SHADOWGATE_LEDGER) warn("unset SHADOWGATE_LEDGER before you try other commands in that folder");
      if (options.serve === undefined) return;
      const site = { config: join(dir, "shadowgate.yaml"), ledger: file, json: options.json };
      await serveUntilStopped({ ...site, listen: options.serve, logLevel: "warn", printLink: true });
    });
}

function checkFlags(options: CommonOptions & Twists, isScripted: boolean): void {
  const idle = (["config", "ledger", "agent", "release"] as const).find((flag) => options[flag] !== undefined);
  if (idle) throw new ShadowgateError("invalid_input", `the demo makes its own ${idle}, so \`--${idle}\` has no use`);
  if (options.badChange && !isScripted) {
    throw new ShadowgateError("invalid_input", "only the scripted model can be made to go bad", {
      help: "unset SHADOWGATE_MODEL_URL",
    });
  }
}

function closingLines(dir: string, { report, canary }: Story): string[] {
  const commands = canary ? "status, review, approvals, handbacks or serve" : "releases, review or eval add T-1007";
  return [`Folder: ${dir}`, `  Try these commands there: ${commands}. Its README.md has more.`, `Report: ${report}`];
}
