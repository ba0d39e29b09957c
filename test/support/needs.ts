import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ROOT } from "./scratch.ts";

/** The path of a program that a suite needs. Without it the suite skips, except in CI, where it fails. */
export function program(name: string, alsoIn: string[] = []) {
  const folders = [...alsoIn, ...(process.env.PATH ?? "").split(delimiter)];
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (found) return found;
  if (process.env.CI) throw new Error(`CI needs \`${name}\`, and it is not installed`);
  console.warn(`Skipping the tests that need \`${name}\`: it is not installed.`);
  return undefined;
}

/** A folder of a benchmark's runs, which is read in place and is not part of this project. */
function recordedRuns(name: string, variable: string) {
  const folder = process.env[variable] ?? join(ROOT, "../shared/data", name);
  if (existsSync(join(folder, "runs.jsonl"))) return folder;
  console.warn(`Skipping the tests that need the ${name} runs: set ${variable} to their folder.`);
  return undefined;
}

/** τ-bench's airline tasks. */
export const airlineData = () => recordedRuns("airline", "AIRLINE_DATA");

/** WorkBench's calendar and email tasks. */
export const workplaceData = () => recordedRuns("workplace", "WORKPLACE_DATA");
