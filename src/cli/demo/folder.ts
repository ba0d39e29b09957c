import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ShadowgateError } from "../../base/errors.ts";
import { specOf } from "../../config/choose.ts";
import { loadConfig } from "../../config/load.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { type AgentModule, loadAgentModule, type Site } from "../../trials/module.ts";

const PACKAGE = fileURLToPath(new URL("../../..", import.meta.url));
const EXAMPLE = join(PACKAGE, "examples", "refunds");
const JOURNAL = "journal.jsonl";

/** The example agent as its folder now has it. */
export type DemoExample = Site & AgentModule;

/** Copies the example into an empty folder, or a new temporary one, and gives its path. */
export function makeFolder(out: string | undefined): string {
  const dir = out === undefined ? mkdtempSync(join(tmpdir(), "shadowgate-demo-")) : resolve(out);
  mkdirSync(dir, { recursive: true });
  if (readdirSync(dir).length > 0) {
    throw new ShadowgateError("invalid_input", `${dir} is not empty`, { help: "give --out a new or empty folder" });
  }
  for (const entry of readdirSync(EXAMPLE, { withFileTypes: true })) {
    // Read and written, not copied: an installed package's files may be read-only, and these are to be edited.
    if (entry.isFile() && entry.name !== JOURNAL) {
      writeFileSync(join(dir, entry.name), readFileSync(join(EXAMPLE, entry.name)));
    }
  }
  // The example imports "shadowgate", as a user's own code would.
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(PACKAGE, join(dir, "node_modules", "shadowgate"), "junction");
  return dir;
}

export async function loadExample(dir: string, ledger: Ledger): Promise<DemoExample> {
  const site = { ledger, dir, spec: specOf(loadConfig(join(dir, "shadowgate.yaml")), undefined) };
  return { ...site, ...(await loadAgentModule(join(dir, "agent.mjs"), site)) };
}

/** Changes the prompt, and gives the release that results. */
export function editPolicy({ dir, ledger }: DemoExample, edit: (policy: string) => string): Promise<DemoExample> {
  const file = join(dir, "policy.md");
  writeFileSync(file, edit(readFileSync(file, "utf8")));
  return loadExample(dir, ledger);
}

/** How many refunds the shop has really paid, by its own records. */
export function refundsMade(dir: string): number {
  const file = join(dir, JOURNAL);
  const lines = existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : [];
  return lines.filter((line) => (JSON.parse(line) as { status: string }).status === "refunded").length;
}
