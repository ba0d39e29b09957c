import { type Command, Option } from "commander";
import type { CaseOptions } from "../../adapters/mcp/cases.ts";
import { Listener } from "../../adapters/mcp/listener.ts";
import type { ProxyOptions } from "../../adapters/mcp/relay.ts";
import { serveStdio } from "../../adapters/mcp/stdio.ts";
import { parseDuration } from "../../base/duration.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { checkId } from "../../base/id.ts";
import { withoutCredentials } from "../../base/redact.ts";
import { specOf } from "../../config/choose.ts";
import { localGate } from "../../gate/gate.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { configOf } from "../open.ts";
import { type CommonOptions, optionsOf } from "../options/common.ts";
import { type ServerOptions, serverOf, withServerOptions } from "../options/mcp-server.ts";
import { firstSignal } from "../process/signals.ts";
import { print, warn } from "../terminal/output.ts";

interface McpOptions extends CaseOptions, ServerOptions {
  readonly listen?: string;
  readonly wait?: number;
}

export function register(program: Command): void {
  withServerOptions(program.command("mcp"))
    .description("put the gate before an MCP server")
    .option("--case <id>", "the case of every call", (id) => checkId(id, "--case"))
    .addOption(new Option("--case-arg <path>", "the argument that names each call's case").conflicts("case"))
    .option("--observe", "stay in shadow and assign nothing, even where a case is named")
    .option("--wait <duration>", "hold a call this long for a person's approval (default: 0s)", parseDuration)
    .option("--listen <address>", "serve streamable HTTP on a loopback HOST:PORT, in place of stdio")
    .action(async (words: string[], _own, command: Command) => {
      const options = optionsOf<McpOptions>(command);
      const connect = serverOf(words, options);
      if (!connect) {
        throw new ShadowgateError("invalid_input", "no MCP server was named", {
          help: "give its command after `--`, or its --url",
        });
      }
      const config = await configOf(options);
      const spec = specOf(config, options.agent);
      const gate = localGate(config, await Ledger.open(config.ledger, { create: true }));
      try {
        // From here on `kill` knows the agent, though no client has called yet.
        await gate.agent(spec.name);
        const report = (problem: string): void => warn(withoutCredentials(problem));
        await serve({ ...options, gate, spec, connect, wait: options.wait ?? 0, warn: report }, options);
      } finally {
        await gate.close();
      }
    });
}

async function serve(proxy: ProxyOptions, options: CommonOptions & McpOptions): Promise<void> {
  const stopped = firstSignal();
  if (options.listen === undefined) return serveStdio(proxy, process, stopped);
  const listener = new Listener(proxy);
  const url = await listener.listen(options.listen);
  print(options, { url }, [`listening on ${url}`]);
  await stopped;
  await listener.close();
}
