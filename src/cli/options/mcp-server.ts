import { validateHeaderName, validateHeaderValue } from "node:http";
import type { Command } from "commander";
import { commandTransport } from "../../adapters/mcp/command-transport.ts";
import type { Connect } from "../../adapters/mcp/server.ts";
import { urlTransport } from "../../adapters/mcp/url-transport.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { repeated } from "./common.ts";

export interface ServerOptions {
  readonly url?: string;
  readonly header?: readonly string[];
}

/** Adds the ways to name an MCP server. Read them with `serverOf`. */
export function withServerOptions(command: Command): Command {
  return command
    .argument("[command...]", "after `--`: the command that starts an MCP server")
    .option("--url <url>", "an MCP server's streamable HTTP endpoint, in place of a command")
    .option(
      "--header <header>",
      "`Name: value` to send to --url; $NAME in it is read from the environment (repeatable)",
      repeated(String),
    );
}

/** How to reach the server that was named, if one was. */
export function serverOf(
  [command, ...args]: readonly string[],
  { url, header = [] }: ServerOptions,
): Connect | undefined {
  if (url === undefined && header.length > 0) throw new ShadowgateError("invalid_input", "--header needs --url");
  if (command === "") throw new ShadowgateError("invalid_input", "the server's command is empty");
  if (url === undefined) return command === undefined ? undefined : commandTransport(command, args);
  if (command !== undefined) throw new ShadowgateError("invalid_input", "give a command or --url, and not both");
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol)) {
    throw new ShadowgateError("invalid_input", "--url must be an http:// or https:// URL");
  }
  return urlTransport(new URL(url), Object.fromEntries(header.map(headerOf)));
}

/** A header may hold a credential, so no message quotes it. */
function headerOf(text: string): [string, string] {
  const [, name = "", template = ""] = /^([^:]*):(.*)$/s.exec(text) ?? [];
  const value = template.replace(/\$(?:\{(\w+)\}|([A-Z_][A-Z\d_]*))/g, (_, braced?: string, bare?: string) =>
    variable(braced ?? bare ?? ""),
  );
  try {
    validateHeaderName(name.trim());
    validateHeaderValue(name, value.trim());
  } catch {
    throw new ShadowgateError("invalid_input", "--header must be of the form `Name: value`, on one line");
  }
  return [name.trim().toLowerCase(), value.trim()];
}

function variable(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new ShadowgateError("invalid_input", `--header names the variable ${name}, which is not set`);
}
