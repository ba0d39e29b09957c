import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";

/** The commit of the last release. It writes ledger format 1. */
const COMMIT = "240bbd4";
const ROOT = join(import.meta.dirname, "../..");
const CACHE = join(ROOT, "node_modules/.cache/shadowgate");

/** The folder of the last release, built from the repository's history with today's dependencies. */
export function lastRelease() {
  const folder = join(CACHE, COMMIT);
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(join(CACHE, "draft-"));
  const archive = join(draft, "source.tar");
  execFileSync("git", ["archive", "--output", archive, COMMIT, "src", "package.json", "tsconfig.json"], { cwd: ROOT });
  execFileSync("tar", ["-xf", archive], { cwd: draft });
  execFileSync(join(ROOT, "node_modules/.bin/tsc"), ["--noCheck"], { cwd: draft });
  try {
    renameSync(draft, folder);
  } catch (error) {
    // Another process may have built it meanwhile.
    rmSync(draft, { recursive: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
