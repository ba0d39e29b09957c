import { setTimeout as sleep } from "node:timers/promises";
import { ShadowgateError } from "../../base/errors.ts";
import type { AgentSpec } from "../../base/spec.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { refresh } from "../../ledger/log/stream.ts";
import { abandon, clearAbandonedImports, stagingAccess, TURN_MS, unstage } from "../../ledger/maintenance/imports.ts";
import { newImportId } from "../../ledger/queries/imports.ts";
import { now, select, sql, type Work, write } from "../../ledger/stores/store.ts";
import { loadControl } from "../../ledger/streams/control.ts";
import { importStream } from "../../ledger/streams/imports.ts";
import { introductions, type NewRelease } from "../deployment.ts";
import type { Spool, Spooled } from "./spool.ts";

/** What an import does with one record. Only the first two write anything. */
export type Change = "imported" | "replaced" | "unchanged" | "skippedLive" | "skippedErased";

export interface ImportProgress {
  /** Told once, if the import must wait for another. */
  readonly onWaiting?: () => void;
  /** Told how many of the records have been written. */
  readonly onWritten?: (records: number, total: number) => void;
}

export interface CheckedImport<Content> {
  readonly spool: Spool<Content>;
  /** The order in which the records are written. */
  readonly order: "file" | "case";
  readonly releases: readonly NewRelease[];
  /** Compares records with what the ledger has, and writes those that are new under the import's id. */
  stage(records: readonly Spooled<Content>[], importId: string): Work<Change[]>;
}

/** How long an import that waits for another lets it be silent before taking it for dead. */
const SILENCE_MS = 5_000;
const REPLAN_AFTER = 1_000;
const WAIT_MS = 100;
const DISPLACED_AT_ONCE = 100;

/**
 * Writes a checked import in short transactions, hidden from every reader, and then publishes it with one event.
 * An agent's imports take turns. If one fails, what it staged is removed: by itself, or else by whoever comes next.
 */
export async function stageAndPublish<Content>(
  ledger: Ledger,
  spec: AgentSpec,
  checked: CheckedImport<Content>,
  { onWaiting, onWritten }: ImportProgress,
): Promise<Record<Change, number>> {
  const staging = new Staging(ledger, spec, checked, await takeTurn(ledger, spec.name, onWaiting));
  try {
    let written = 0;
    let othersTurn: Promise<void> | undefined;
    for (const records of checked.spool.pages(checked.order)) {
      await othersTurn;
      await staging.write(records);
      othersTurn = sleep(TURN_MS);
      // A plan for finding cases that PostgreSQL made while the tables were empty would read them whole at each batch.
      if (written < REPLAN_AFTER && written + records.length >= REPLAN_AFTER) await ledger.loaded(REPLAN_AFTER);
      written += records.length;
      onWritten?.(written, checked.spool.size);
    }
    while (!(await staging.publish())) await sleep(TURN_MS);
    return staging.counts();
  } catch (error) {
    await staging.discard().catch(() => undefined);
    throw error;
  }
}

/** Waits until the agent has no other import, and gives the new one's id. */
async function takeTurn(ledger: Ledger, agent: string, onWaiting?: () => void): Promise<string> {
  for (let tries = 0; ; tries++) {
    await clearAbandonedImports(ledger, agent, { silence: SILENCE_MS });
    const id = await ledger.transact(stagingAccess(agent), function* () {
      if ((yield* select(sql("SELECT 1 FROM imports WHERE agent = ?", agent))).length > 0) return undefined;
      const at = yield* now();
      const id = newImportId(at);
      yield* write(sql("INSERT INTO imports (id, agent, batches, seen_at) VALUES (?, ?, 0, ?)", id, agent, at));
      return id;
    });
    if (id !== undefined) return id;
    if (tries === 0) onWaiting?.();
    await sleep(WAIT_MS);
  }
}

class Staging<Content> {
  readonly #ledger: Ledger;
  readonly #spec: AgentSpec;
  readonly #checked: CheckedImport<Content>;
  readonly #id: string;
  /** By record number, less one. A case that is staged again may come out otherwise. */
  readonly #changes: Change[];
  #batches = 0;

  constructor(ledger: Ledger, spec: AgentSpec, checked: CheckedImport<Content>, id: string) {
    this.#ledger = ledger;
    this.#spec = spec;
    this.#checked = checked;
    this.#id = id;
    this.#changes = Array.from({ length: checked.spool.size }, () => "unchanged");
  }

  write(records: readonly Spooled<Content>[]): Promise<void> {
    return this.#ledger.transact(stagingAccess(this.#spec.name), () => this.#writeBatch(records));
  }

  /** Gives false if it had too many displaced cases to stage again in one transaction, and must be called again. */
  publish(): Promise<boolean> {
    return this.#ledger.transact({ ...stagingAccess(this.#spec.name), durable: true }, () => this.#publish());
  }

  async discard(): Promise<void> {
    await this.#ledger.transact(stagingAccess(this.#spec.name), () => abandon(this.#id));
    await clearAbandonedImports(this.#ledger, this.#spec.name);
  }

  counts(): Record<Change, number> {
    const counts = { imported: 0, replaced: 0, unchanged: 0, skippedLive: 0, skippedErased: 0 };
    for (const change of this.#changes) counts[change] += 1;
    return counts;
  }

  /** The count of batches also shows a ledger that has lost one, as in a crash of its server. */
  *#checkTurn(): Work<void> {
    const [row] = yield* select<{ batches: number | null }>(sql("SELECT batches FROM imports WHERE id = ?", this.#id));
    if (row?.batches === this.#batches) return;
    throw new ShadowgateError("refused", "the ledger no longer has all that this import wrote, so none of it counts", {
      help: "an import that stalls is taken for dead, and is cleared away; run it again",
    });
  }

  *#writeBatch(records: readonly Spooled<Content>[]): Work<void> {
    yield* this.#checkTurn();
    const changes = yield* this.#checked.stage(records, this.#id);
    const cases = new Set<string>();
    for (const [index, record] of records.entries()) {
      const change = changes[index] ?? "unchanged";
      this.#changes[record.number - 1] = change;
      if (change === "imported" || change === "replaced") cases.add(record.case);
    }
    this.#batches += 1;
    yield* write(sql("UPDATE imports SET batches = ?, seen_at = store_time() WHERE id = ?", this.#batches, this.#id));
    if (cases.size === 0) return;
    const insert = "INSERT INTO import_batches (agent, import_id, number, cases) VALUES (?, ?, ?, ?)";
    yield* write(sql(insert, this.#spec.name, this.#id, this.#batches, JSON.stringify([...cases])));
  }

  *#publish(): Work<boolean> {
    const { name: agent } = this.#spec;
    yield* this.#checkTurn();
    if ((yield* this.#stageDisplaced()) === DISPLACED_AT_ONCE) return false;
    const control = yield* loadControl(this.#ledger, agent);
    yield* control.append(introductions(control.state, this.#spec, this.#checked.releases));
    const { imported, replaced } = this.counts();
    if (imported + replaced > 0) {
      const imports = importStream(this.#ledger, agent);
      yield* refresh(imports);
      yield* imports.append([{ type: "published", id: this.#id, records: imported + replaced }]);
    }
    yield* write(sql("DELETE FROM imports WHERE id = ?", this.#id));
    return true;
  }

  /** Stages again some of the cases that others have changed since they were staged, and gives how many. */
  *#stageDisplaced(): Work<number> {
    const query = "SELECT case_id FROM import_displaced WHERE import_id = ? LIMIT ?";
    const cases = (yield* select<{ case_id: string }>(sql(query, this.#id, DISPLACED_AT_ONCE))).map(
      (row) => row.case_id,
    );
    if (cases.length === 0) return 0;
    // A later batch may have staged another record of the case.
    yield* unstage(this.#ledger, this.#spec.name, cases);
    yield* this.#writeBatch(this.#checked.spool.ofCases(cases));
    yield* write(sql("DELETE FROM import_displaced WHERE import_id = ? AND case_id IN (?)", this.#id, cases));
    return cases.length;
  }
}
