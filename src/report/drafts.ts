import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, ShadowgateError } from "../base/errors.ts";

const PREFIX = ".shadowgate-draft-";
/** No report takes this long, so an older draft is not one that another process is still writing. */
const ABANDONED_MS = 86_400_000;

/**
 * A folder for a report's unfinished files, inside `out` so that they can be renamed into place. They hold recorded
 * arguments, so the folder goes even if the process exits early, and a later report removes one that a crash left.
 */
export async function withDraftFolder<T>(out: string, body: (folder: string) => Promise<T>): Promise<T> {
  const folder = makeFolder(out);
  const removeOwn = (): void => remove(folder);
  process.once("exit", removeOwn);
  try {
    return await body(folder);
  } finally {
    process.off("exit", removeOwn);
    removeOwn();
  }
}

function makeFolder(out: string): string {
  try {
    mkdirSync(out, { recursive: true });
    const drafts = readdirSync(out).flatMap((name) => (name.startsWith(PREFIX) ? [join(out, name)] : []));
    for (const draft of drafts.filter(isAbandoned)) remove(draft);
    return mkdtempSync(join(out, PREFIX));
  } catch (error) {
    throw new ShadowgateError("invalid_input", `the report cannot be written in \`${out}\`: ${messageOf(error)}`, {
      help: "give --out a folder that you can write to",
      cause: error,
    });
  }
}

/** Another user's is left alone: it could not be removed. */
function isAbandoned(draft: string): boolean {
  const stats = statSync(draft, { throwIfNoEntry: false });
  return stats !== undefined && stats.uid === (process.getuid?.() ?? 0) && Date.now() - stats.mtimeMs > ABANDONED_MS;
}

function remove(folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 2 });
}
