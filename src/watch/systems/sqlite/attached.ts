import { closeSync, constants, copyFileSync, openSync, readSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";

const HEADER = { size: 28, version: 18, counter: 24 };
const WAL = 2;
const COPY_TIMEOUT_MS = 5_000;

function headerOf(file: string): Buffer {
  const header = Buffer.alloc(HEADER.size);
  const descriptor = openSync(file, "r");
  try {
    readSync(descriptor, header);
    return header;
  } finally {
    closeSync(descriptor);
  }
}

/** A journal's header is filled in just before the database is written to, and cleared just after. */
function isCommitting(file: string): boolean {
  try {
    return headerOf(`${file}-journal`)[0] !== 0;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return false;
    throw error;
  }
}

/**
 * A read-only connection on which the user's database is attached as `live`, with the temporary schema free for use.
 * In rollback-journal mode any reader would make the application's commits fail, so there `live` is a copy of the file,
 * taken with no lock.
 */
export class AttachedDatabase {
  readonly db: Database.Database;
  /** The user's own file is attached. */
  isWal = false;
  /** It changes when another file takes the database's place. */
  inode = 0n;
  readonly #file: string;
  readonly #copy: string;
  #stamp: string | undefined;
  #attachments = 0;

  constructor(file: string, scratch: string) {
    this.#file = file;
    this.#copy = join(scratch, "copy.db");
    writeFileSync(join(scratch, "empty.db"), "");
    this.db = new Database(join(scratch, "empty.db"), { readonly: true, timeout: 1_000 });
    this.db.pragma("temp.journal_mode = MEMORY");
  }

  /** Begins a transaction that sees the present state, and returns a version that changes whenever that state does. */
  begin(): string {
    if (this.#stampNow() !== this.#stamp) this.#attach();
    this.db.exec("BEGIN");
    this.db.pragma("live.schema_version");
    return `${this.#attachments} ${String(this.db.pragma("live.data_version", { simple: true }))}`;
  }

  /** Ends the transaction, and after an error forgets what was attached. */
  end(outcome: "COMMIT" | "ROLLBACK"): void {
    if (this.db.inTransaction) this.db.exec(outcome);
    if (outcome === "ROLLBACK") this.#stamp = undefined;
  }

  /** Closing any descriptor of a file drops this process's locks on it, so a file in WAL mode is never opened here. */
  #stampNow(): string {
    const { ino, size, mtimeNs } = statSync(this.#file, { bigint: true });
    if (ino !== this.inode) [this.inode, this.isWal] = [ino, false];
    return `${ino} ${size} ${mtimeNs} ${this.isWal ? "" : headerOf(this.#file).readUInt32BE(HEADER.counter)}`;
  }

  #attach(): void {
    if (this.db.prepare("SELECT 1 FROM pragma_database_list WHERE name = 'live'").get()) this.db.exec("DETACH live");
    this.isWal ||= headerOf(this.#file)[HEADER.version] === WAL;
    this.#stamp = this.isWal ? this.#stampNow() : this.#copyBetweenCommits();
    this.#attachments += 1;
    this.db.prepare("ATTACH ? AS live").run(this.isWal ? this.#file : this.#copy);
    if (!this.isWal || this.db.pragma("live.journal_mode", { simple: true }) === "wal") return;
    this.isWal = false;
    this.#attach();
  }

  /** The order matters: a commit that overlaps the copy is caught either in progress or by the stamp that it changed. */
  #copyBetweenCommits(): string {
    const deadline = performance.now() + COPY_TIMEOUT_MS;
    while (performance.now() < deadline) {
      const stamp = this.#stampNow();
      if (!isCommitting(this.#file)) {
        copyFileSync(this.#file, this.#copy, constants.COPYFILE_FICLONE);
        if (!isCommitting(this.#file) && stamp === this.#stampNow()) return stamp;
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
    throw new Error("it was never still for long enough to be copied; put it in WAL mode");
  }
}
