import { mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { surveyTools } from "../../adapters/mcp/survey.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { DEFAULT_FILE } from "../../config/source.ts";
import { type DraftTool, draftConfig } from "../../importers/draft.ts";
import { observedTools } from "../../importers/observed-tools.ts";
import { readRuns } from "../../importers/runs.ts";
import { schemaTools } from "../../importers/schema-tools.ts";
import { optionsOf } from "../options/common.ts";
import { caseAttributeOption, encodingOption } from "../options/files.ts";
import { type ServerOptions, serverOf, withServerOptions } from "../options/mcp-server.ts";
import { print, progress, warn } from "../terminal/output.ts";

interface InitOptions extends ServerOptions {
  readonly runs?: string;
  readonly encoding?: string;
  readonly caseAttribute?: string;
}

export function register(program: Command): void {
  withServerOptions(program.command("init"))
    .description("write a starter config, with the tools of recorded runs or an MCP server if given")
    .option("--runs <file>", "draft the tools and their arguments from recorded runs")
    .addOption(encodingOption())
    .addOption(caseAttributeOption())
    .action(async (words: string[], _own, command: Command) => {
      const options = optionsOf<InitOptions>(command);
      const { config: file = DEFAULT_FILE, agent = "my-agent" } = options;
      const tools = await toolsFor(words, options);
      await writeNew(file, draftConfig(agent, tools));
      print(options, { config: resolve(file), agent, tools: tools.map(({ name }) => name) }, [
        `Wrote ${file}${tools.length > 0 ? `, with ${counted(tools.length, "tool")}` : ""}.`,
        tools.length > 0
          ? "Each is a `write` until you say otherwise. Set every `effect`, and the criteria, before you record runs."
          : "List your agent's tools in it, and set the criteria.",
      ]);
    });
}

async function toolsFor(words: readonly string[], { runs, ...options }: InitOptions): Promise<DraftTool[]> {
  const server = serverOf(words, options);
  if (server && runs !== undefined) throw new ShadowgateError("invalid_input", "give --runs or a server, and not both");
  if (server) return schemaTools(await surveyTools(server));
  if (runs === undefined) return [];
  return observedTools(readRuns({ ...options, file: runs, warn, progress: progress("records read") }));
}

async function writeNew(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text, { flag: "wx" }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
    const help = "edit it, or write the draft elsewhere with `--config FILE`";
    throw new ShadowgateError("invalid_input", "already exists, and was left as it is", { place: file, help });
  });
}
