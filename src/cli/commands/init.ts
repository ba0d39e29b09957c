import { mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { surveyTools } from "../../adapters/mcp/survey.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { unlistedAgent } from "../../config/load.ts";
import { DEFAULT_FILE } from "../../config/source.ts";
import type { DeclaredTool } from "../../gate/schema/declared-tool.ts";
import { type DraftTool, draftConfig } from "../../importers/draft.ts";
import { observedTools } from "../../importers/observed-tools.ts";
import { readRuns } from "../../importers/runs.ts";
import { declaredTools, schemaTools } from "../../importers/schema-tools.ts";
import { emptyControl } from "../../rollout/control.ts";
import { loadAgentModule } from "../../trials/module.ts";
import { withScratchLedger } from "../../trials/scratch.ts";
import { optionsOf } from "../options/common.ts";
import { caseAttributeOption, encodingOption } from "../options/files.ts";
import { type ServerOptions, serverOf, withServerOptions } from "../options/mcp-server.ts";
import { print, progress, warn } from "../terminal/output.ts";

interface InitOptions extends ServerOptions {
  readonly module?: string;
  readonly runs?: string;
  readonly encoding?: string;
  readonly caseAttribute?: string;
}

export function register(program: Command): void {
  withServerOptions(program.command("init"))
    .description("write a starter config, with the tools of an agent module, recorded runs or an MCP server if given")
    .option("--module <file>", "draft the tools and their arguments from an agent module's own schemas")
    .option("--runs <file>", "draft the tools and their arguments from recorded runs")
    .addOption(encodingOption())
    .addOption(caseAttributeOption())
    .action(async (words: string[], _own, command: Command) => {
      const options = optionsOf<InitOptions>(command);
      const { config: file = DEFAULT_FILE, agent = "my-agent" } = options;
      const tools = await toolsFor(words, options, agent, dirname(resolve(file)));
      await writeNew(file, draftConfig(agent, tools));
      print(options, { config: resolve(file), agent, tools: tools.map(({ name }) => name) }, [
        `Wrote ${file}${tools.length > 0 ? `, with ${counted(tools.length, "tool")}` : ""}.`,
        tools.length > 0
          ? "Each is a `write` until you say otherwise. Set every `effect`, and the criteria, before you record runs."
          : "List your agent's tools in it, and set the criteria.",
      ]);
    });
}

async function toolsFor(
  words: readonly string[],
  { module, runs, ...options }: InitOptions,
  agent: string,
  dir: string,
): Promise<DraftTool[]> {
  const server = serverOf(words, options);
  if ([module, runs, server].filter((source) => source !== undefined).length > 1) {
    throw new ShadowgateError("invalid_input", "give only one of --module, --runs and a server");
  }
  if (module !== undefined) return moduleTools(module, agent, dir);
  if (server) return schemaTools(await surveyTools(server));
  if (runs === undefined) return [];
  return observedTools(readRuns({ ...options, file: runs, warn, progress: progress("records read") }));
}

/** The module is set up on an agent that is off, so no tool of its can run. */
async function moduleTools(path: string, agent: string, dir: string): Promise<DraftTool[]> {
  const survey = new Map<string, DeclaredTool>();
  const spec = unlistedAgent(agent);
  await withScratchLedger(emptyControl(agent), (ledger) => loadAgentModule(path, { ledger, spec, dir }, survey));
  if (survey.size > 0) return declaredTools(survey.values());
  throw new ShadowgateError("invalid_input", "its default export puts no tool behind the gate", {
    place: path,
    help: "gate the tools there, before it returns the function that handles a case",
  });
}

async function writeNew(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text, { flag: "wx" }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
    const help = "edit it, or write the draft elsewhere with `--config FILE`";
    throw new ShadowgateError("invalid_input", "already exists, and was left as it is", { place: file, help });
  });
}
