import { randomUUID } from "node:crypto";
import type { LedgerAccess } from "./access.ts";
import { RollbackGuard } from "./log/rollback.ts";
import { FORMAT, migrate, readHeader } from "./maintenance/migrations.ts";
import { connect, noLedger } from "./stores/connect.ts";
import type { Access, Runner, Store, Work } from "./stores/store.ts";

export interface OpenOptions {
  /** Make the ledger if there is none. Commands that only make sense on an existing ledger leave this off. */
  readonly create?: boolean;
  /** The id of a ledger that is made. */
  readonly id?: string;
  /** How the header is read, for a caller that cannot wait as long as others. */
  readonly access?: Access;
}

/** One snapshot, with no locks. */
export const READ_ONLY: Access = { locks: [] };

/** Fewer new rows than this cost little even if a query reads them all. */
const BULK_ROWS = 1_000;

/** An open ledger, in either store. */
export class Ledger {
  /** The file, or the URL without its credentials. */
  readonly location: string;
  readonly #store: Store;
  readonly #guard: RollbackGuard;

  private constructor(id: string, location: string, store: Store) {
    this.location = location;
    this.#store = store;
    this.#guard = new RollbackGuard(store, id);
  }

  /** Random, fixed for a ledger's life, and part of every hash and signature. */
  get id(): string {
    return this.#guard.ledgerId;
  }

  /** Opens a SQLite file or a `postgres://` URL, and migrates it if it is older than this code. */
  static async open(
    url: string,
    { create = false, id = randomUUID(), access = READ_ONLY }: OpenOptions = {},
  ): Promise<Ledger> {
    const { store, location } = await connect(url, create);
    try {
      let header = await store.transact(access, () => readHeader(store.dialect, location));
      if (!header && !create) throw noLedger(location);
      if (header?.format !== FORMAT) {
        const migration = { locks: [{ name: "migration" }], durable: true };
        header = await store.transact(migration, () => migrate(store.dialect, location, id));
      }
      return new Ledger(header.id, location, store);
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

  transact<T>(access: LedgerAccess, work: () => Work<T>): Promise<T> {
    return this.#guard.transact(access, work);
  }

  read<T>(work: () => Work<T>): Promise<T> {
    return this.#guard.transact(READ_ONLY, work);
  }

  /** One transaction across awaits. On SQLite, this ledger object does nothing else until it ends. */
  session<T>(access: Access, body: (run: Runner) => Promise<T>): Promise<T> {
    return this.#store.session(access, body);
  }

  /** Ends a bulk load of so many rows. */
  async loaded(rows: number): Promise<void> {
    if (rows >= BULK_ROWS) await this.#store.sample?.();
  }

  scrub(): Promise<string[]> {
    return this.#store.scrub();
  }

  close(): Promise<void> {
    return this.#store.close();
  }
}
