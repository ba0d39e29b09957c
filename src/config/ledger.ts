import { resolve } from "node:path";
import { ShadowgateError } from "../base/errors.ts";

export const POSTGRES_URL = /^postgres(ql)?:\/\//;

const DEFAULT_LEDGER = ".shadowgate/ledger.db";
const KINDS = "give the path of a SQLite file, or a `postgres://` URL";

/** The absolute path or PostgreSQL URL of the ledger. A path in the variable is relative to the working folder. */
export function ledgerOf(configured: unknown, dir: string): string {
  const override = process.env.SHADOWGATE_LEDGER;
  if (override) return locationOf(override, process.cwd(), "SHADOWGATE_LEDGER");
  return locationOf(configured === undefined ? DEFAULT_LEDGER : configured, dir, "ledger");
}

/** Anything taken for a path by mistake would start an empty ledger of its own, which no kill would reach. */
function locationOf(text: unknown, dir: string, name: string): string {
  const refuse = (problem: string, help: string): never => {
    throw new ShadowgateError("invalid_config", `\`${name}\` ${problem}`, { help });
  };
  if (typeof text !== "string" || text.trim() === "") return refuse("names no ledger", KINDS);
  if (/^[~$]|\$\{/.test(text)) {
    return refuse("holds a `~` or a variable, which is not expanded", "write it out, or set SHADOWGATE_LEDGER to it");
  }
  if (POSTGRES_URL.test(text)) return text;
  if (/^\s*([a-z][\w+.-]+:|:memory:|host=)|:\/\//i.test(text)) return refuse("is not a kind of ledger", KINDS);
  return resolve(dir, text);
}
