import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import { type Json, toJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { type ConfigProblem, Place } from "./place.ts";
import { parseYaml } from "./yaml.ts";

export const DEFAULT_FILE = "shadowgate.yaml";

/** A config as it was given, not yet checked. */
export interface ConfigSource {
  /** What its paths are relative to. */
  readonly dir: string;
  readonly value: Json;
  readonly root: Place;
  /** All that has been reported at `root` or under it. */
  readonly problems: readonly ConfigProblem[];
}

export function fileSource(path: string): ConfigSource {
  const { value, locate, problems } = parseYaml(readText(path), path);
  return { dir: dirname(resolve(path)), value: copyOf(value, path), root: new Place(locate, problems), problems };
}

export function objectSource(input: unknown): ConfigSource {
  const problems: ConfigProblem[] = [];
  const root = new Place((keys) => ({ label: ["config", ...keys].join("."), offset: 0 }), problems);
  return { dir: process.cwd(), value: copyOf(input), root, problems };
}

/** Copying also bounds what aliases expand to, and ends one that contains itself. */
function copyOf(value: unknown, place?: string): Json {
  try {
    return toJson(value, "config");
  } catch (error) {
    throw new ShadowgateError("invalid_config", messageOf(error), { place });
  }
}

function readText(path: string): string {
  try {
    if (statSync(path).size > LIMITS.valueSize) throw new Error(`it is larger than ${LIMITS.valueSize} bytes`);
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const [problem, help] = readFailure(error);
    throw new ShadowgateError("invalid_config", problem, { place: path, help, cause: error });
  }
}

function readFailure(error: unknown): [problem: string, help?: string] {
  switch ((error as NodeJS.ErrnoException).code) {
    case "ENOENT":
      return ["there is no such config file", "run `shadowgate init` to write one, or name yours with `--config`"];
    case "EISDIR":
      return ["this is a folder, not a config file", `name the ${DEFAULT_FILE} in it`];
    case "ERR_ENCODING_INVALID_ENCODED_DATA":
      return ["the config is not UTF-8 text", "save it with the encoding UTF-8"];
    default:
      return [`the config cannot be read: ${messageOf(error)}`];
  }
}
