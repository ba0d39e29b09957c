import { existsSync } from "node:fs";
import { agentLock, namedAccess } from "../ledger/access.ts";
import { Ledger } from "../ledger/ledger.ts";
import { copyRows, isEmpty } from "../ledger/maintenance/copy.ts";
import { verifyLedger } from "../ledger/maintenance/verify.ts";
import { lock, type Work } from "../ledger/stores/store.ts";
import { listAgents, loadControl } from "../ledger/streams/control.ts";
import { refused } from "./control.ts";

export interface Copied {
  readonly to: string;
  readonly rows: number;
  /** Agents that were killed in the source, because their sign-offs now hold in the copy. */
  readonly killed: readonly string[];
  /** The source's redaction key, if it is in a file. A ledger never holds it, so the copy does not. */
  readonly key_file: string | null;
}

/**
 * Copies a ledger, signatures intact, into an empty one of either kind. Two ledgers that both held a sign-off could each
 * pay the same case, so signed agents are killed in the source before its locks are released.
 */
export function copyLedger(
  source: Ledger,
  url: string,
  by: string,
  onProgress?: (rows: number) => void,
): Promise<Copied> {
  return Ledger.use(url, { create: true, id: source.id, asItIs: true }, async (target) => {
    if (target.id !== source.id || !target.isMigrated || !(await target.read(isEmpty)))
      throw refused(`${target.location} already holds a ledger`);
    const copied = await source.session(namedAccess("copy", true), async (from) => {
      const signed = await from(holdSignedAgents(source));
      const rows = await target.session(namedAccess("copy", true), (to) => copyRows(from, to, onProgress));
      const { problems } = await verifyLedger(target);
      if (problems.length > 0)
        throw refused(`the copy in ${target.location} does not verify, and must not be used: ${problems[0]}`);
      for (const agent of signed) await from(retire(source, agent, by, target.location));
      const keyFile = `${source.location}.key`;
      return { to: target.location, rows, killed: signed, key_file: existsSync(keyFile) ? keyFile : null };
    });
    await target.loaded(copied.rows);
    return copied;
  });
}

/** Stops every agent's steps for as long as the copy takes. */
function* holdSignedAgents(ledger: Ledger): Work<string[]> {
  const signed: string[] = [];
  for (const agent of yield* listAgents()) {
    yield* lock(agentLock(agent));
    if ((yield* loadControl(ledger, agent)).state.grants.size > 0) signed.push(agent);
  }
  return signed;
}

function* retire(ledger: Ledger, agent: string, by: string, destination: string): Work<void> {
  yield* (yield* loadControl(ledger, agent)).append([
    { type: "killed", by, reason: `this ledger was copied to ${destination}` },
  ]);
}
