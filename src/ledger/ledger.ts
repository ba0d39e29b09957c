import { randomUUID } from "node:crypto";
import type { LedgerAccess } from "./access.ts";
import { RollbackGuard } from "./log/rollback.ts";
import { FORMAT, type Header, readHeader } from "./maintenance/migrations.ts";
import { tooOld, upgrade } from "./maintenance/upgrade.ts";
import { connect, noLedger } from "./stores/connect.ts";
import type { Access, Runner, Store, Work } from "./stores/store.ts";

export interface OpenOptions {
  /** Make the ledger if there is none. Commands that only make sense on an existing ledger leave this off. */
  readonly create?: boolean;
  /** The id of a ledger that is made. */
  readonly id?: string;
  /** How the header is read, for a caller that cannot wait as long as others. */
  readonly access?: Access;
  /** Leave an older ledger as it is. Until it is migrated, it allows only `transactInAnyFormat`. */
  readonly asItIs?: boolean;
}

/** One snapshot, with no locks. */
export const READ_ONLY: Access = { locks: [] };

/** Fewer new rows than this cost little even if a query reads them all. */
const BULK_ROWS = 1_000;

const MIGRATION_PATIENCE = 20_000;

/** An open ledger, in either store. */
export class Ledger {
  /** The file, or the URL without its credentials. */
  readonly location: string;
  readonly #store: Store;
  readonly #guard: RollbackGuard;
  #format: number;

  private constructor({ id, format }: Header, location: string, store: Store) {
    this.#format = format;
    this.location = location;
    this.#store = store;
    this.#guard = new RollbackGuard(store, id);
  }

  /** Random, fixed for a ledger's life, and part of every hash and signature. */
  get id(): string {
    return this.#guard.ledgerId;
  }

  get dialect(): Store["dialect"] {
    return this.#store.dialect;
  }

  /** As it was last seen. */
  get format(): number {
    return this.#format;
  }

  get isMigrated(): boolean {
    return this.#format === FORMAT;
  }

  /**
   * Opens a SQLite file or a `postgres://` URL, and migrates it if it is older than this code. An older PostgreSQL ledger
   * with a signed release is refused instead.
   */
  static async open(
    url: string,
    { create = false, id = randomUUID(), access = READ_ONLY, asItIs = false }: OpenOptions = {},
  ): Promise<Ledger> {
    const { store, location } = await connect(url, create);
    try {
      let header = await store.transact(access, () => readHeader(store.dialect, location));
      if (!header && !create) throw noLedger(location);
      if (!header || (header.format < FORMAT && !asItIs))
        header = await upgrade(store, { location, id, isDeliberate: false, patience: MIGRATION_PATIENCE });
      return new Ledger(header, location, store);
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  /** Opens a ledger for as long as `body` takes. */
  static async use<T>(url: string, options: OpenOptions, body: (ledger: Ledger) => Promise<T>): Promise<T> {
    const ledger = await Ledger.open(url, options);
    try {
      return await body(ledger);
    } finally {
      await ledger.close();
    }
  }

  /** Migrates a ledger that was opened as it is, signed or not. No process of an older version can act afterwards. */
  async migrate(patience = MIGRATION_PATIENCE): Promise<void> {
    if (this.isMigrated) return;
    const { location, id } = this;
    this.#format = (await upgrade(this.#store, { location, id, isDeliberate: true, patience })).format;
  }

  transact<T>(access: LedgerAccess, work: () => Work<T>): Promise<T> {
    if (this.isMigrated) return this.#guard.transact(access, work);
    return this.#requireMigrated().then(() => this.transact(access, work));
  }

  /** For the work in `maintenance/before-migration.ts`. */
  transactInAnyFormat<T>(access: Access, work: () => Work<T>): Promise<T> {
    return this.#store.transact(access, work);
  }

  read<T>(work: () => Work<T>): Promise<T> {
    return this.transact(READ_ONLY, work);
  }

  /** One transaction across awaits. On SQLite, this ledger object does nothing else until it ends. */
  async session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T> {
    if (!this.isMigrated) await this.#requireMigrated();
    return this.#store.session(access, body);
  }

  /** Ends a bulk load of so many rows. */
  async loaded(rows: number): Promise<void> {
    if (rows >= BULK_ROWS) await this.#store.sample?.();
  }

  scrub(): Promise<string[]> {
    return this.#store.scrub();
  }

  reclaim(): Promise<string> {
    return this.#store.reclaim();
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  /** Another process may have migrated it since it was opened. */
  async #requireMigrated(): Promise<void> {
    const header = await this.#store.transact(READ_ONLY, () => readHeader(this.#store.dialect, this.location));
    if (header?.format !== FORMAT) throw tooOld(this.location);
    this.#format = FORMAT;
  }
}
