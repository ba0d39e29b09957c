import { join } from "node:path";
import { loadConfig } from "../../src/config/load.ts";
import { scratch } from "../support/scratch.ts";

export function configFile(text, files = {}) {
  return join(scratch({ "shadowgate.yaml": text, "prompt.md": "Be fair.\n", ...files }), "shadowgate.yaml");
}

export function load(text, files = {}) {
  return loadConfig(configFile(text, files));
}

/** A config whose agent `support` has these lines, the first of which is line 3 and starts at column 5. */
export function withAgent(...lines) {
  return `agents:\n  support:\n${lines.map((line) => `    ${line}\n`).join("")}`;
}

/** The message with which a config is refused, without the folder's name. */
export function refusal(text) {
  const file = configFile(text);
  try {
    loadConfig(file);
  } catch (error) {
    if (error.code !== "invalid_config") throw error;
    return error.message.replaceAll(file, "shadowgate.yaml");
  }
  throw new Error("the config was accepted");
}
