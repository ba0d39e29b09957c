import type { Command } from "commander";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { readControl } from "../../operations/control.ts";
import { planUndo, type Undone, type UndoPlan, undoAction } from "../../operations/undo.ts";
import { loadAgentModule } from "../../trials/module.ts";
import { type OpenAgent, withAgent } from "../open.ts";
import { filterOf } from "../options/action-filter.ts";
import { byOption, type CommonOptions, moment, optionsOf, personOf } from "../options/common.ts";
import { hostingAgent } from "../process/host-agent.ts";
import { confirm } from "../terminal/ask.ts";
import { exitWithNo, print, progress, show, warn } from "../terminal/output.ts";
import { actionLines, callText, indented } from "../terminal/records.ts";

interface Options extends CommonOptions {
  readonly since?: number;
  readonly case?: string;
  readonly tool?: string;
  readonly yes?: boolean;
  readonly by?: string;
}

export function register(program: Command): void {
  program
    .command("undo")
    .description("compensate for live actions with their tools' `undo`, newest first, after a preview")
    .argument("<module>", "the agent's module, as for `shadowgate run`")
    .option("--since <time>", "from a date, a time, or a duration ago such as 2h", moment)
    .option("--case <id>", "only this case")
    .option("--tool <name>", "only this tool")
    .option("--yes", "go ahead without asking")
    .addOption(byOption())
    .action((path: string, _: unknown, command: Command) => {
      const options = optionsOf<Options>(command);
      if (options.since === undefined && options.case === undefined) {
        throw new ShadowgateError("invalid_input", "an undo must say how far back to go", {
          help: "give --since, such as `--since 2h`, or one --case",
        });
      }
      return hostingAgent(() => withAgent(options, (open) => undo(path, open, options)));
    });
}

async function undo(path: string, { config, ledger, spec }: OpenAgent, options: Options): Promise<void> {
  const { undos } = (await loadAgentModule(path, { ledger, spec, dir: config.dir })).agent;
  const control = await readControl(ledger, spec.name);
  const plan = await planUndo(ledger, spec.name, undos, filterOf(control, options));
  show(options, previewLines(plan));
  if (!control.kill && control.grants.size > 0) warn("the agent is not killed, and may act again meanwhile");
  if (plan.undo.length === 0 || !(options.yes || (await confirm("Undo them?")))) {
    return print(options, { ...plan, undone: [] }, [
      plan.undo.length === 0 ? "Nothing was undone." : "Nothing was undone: pass --yes to go ahead.",
    ]);
  }
  const onProgress = progress("undone");
  const undone: Undone[] = [];
  for (const { id } of plan.undo) {
    undone.push(await undoAction(ledger, spec.name, undos, id, personOf(options)));
    onProgress(undone.length, plan.undo.length);
  }
  const others = undone.filter(({ state }) => state !== "succeeded");
  const lines = others.map(({ id, state, error }) => `${id}  ${state}${error ? `: ${error}` : ""}`);
  print(options, { ...plan, undone }, [
    `Undid ${undone.length - others.length} of ${undone.length}.`,
    ...indented(lines),
  ]);
  if (others.length > 0 || plan.skipped.length > 0) exitWithNo();
}

function previewLines({ undo, skipped }: UndoPlan): string[] {
  const left = skipped.map(({ action, reason }) => `${action.id}  ${callText(action)}: ${reason}`);
  return [
    ...(undo.length > 0 ? [`To undo, ${counted(undo.length, "action")}:`, ...indented(actionLines(undo))] : []),
    ...(left.length > 0 ? ["Left as they are:", ...indented(left)] : []),
  ];
}
