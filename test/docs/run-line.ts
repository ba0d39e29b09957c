import { expect } from "vitest";
import { CLI, startNode } from "../support/cli.ts";

/** Runs a page's `node` or `shadowgate` command, which must succeed, and gives what it printed. */
export async function runLine(line: string, cwd: string, placeholders: Record<string, string> = {}) {
  const [program, ...words] = line
    .replace(/^npx /, "")
    .match(/"[^"]*"|'[^']*'|\S+/g)!
    .map((word) => placeholders[word] ?? word.replace(/^(["'])(.*)\1$/, "$2"));
  expect(["node", "shadowgate"]).toContain(program);
  const { code, stdout, stderr } = await startNode(program === "node" ? words : [CLI, ...words], { cwd }).exited;
  expect(code, `${line}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}
