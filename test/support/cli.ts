import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { ROOT } from "./scratch.ts";

export const CLI = join(ROOT, "dist/cli/main.js");

interface Options {
  cwd?: string;
  env?: Record<string, string>;
}

/** Starts a Node process, which is ended with the test. */
export function startNode(args: string[], { cwd, env }: Options = {}) {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const exited = once(child, "close").then(([code, signal]) => ({
    code,
    signal,
    ...output,
    json: () => JSON.parse(output.stdout),
  }));

  /** Waits until stdout matches, and gives the match. */
  async function printed(pattern: RegExp) {
    for (
      let ended = false;
      ;
      ended = await Promise.race([once(child.stdout, "data").then(() => false), exited.then(() => true)])
    ) {
      const match = pattern.exec(output.stdout);
      if (match) return match;
      if (ended) throw new Error(`the process ended without printing ${pattern}\n${output.stderr}`);
    }
  }

  return { child, output, exited, printed };
}

/** Runs the built command line to its end. */
export function shadowgate(args: string[], options: Options = {}) {
  const { child, exited } = startNode([CLI, ...args], options);
  child.stdin.end();
  return exited;
}
