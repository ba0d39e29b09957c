// Preloaded into the command line. It sends the process SIGKILL once the store has run DIE_AFTER statements of a migration.
import { PostgresStore } from "../../../dist/ledger/stores/postgres/store.js";
import { SqliteStore } from "../../../dist/ledger/stores/sqlite/store.js";
import { select, sql } from "../../../dist/ledger/stores/store.js";

function* dying(work) {
  let left = Number(process.env.DIE_AFTER);
  for (let step = work.next(); !step.done && left > 0; step = work.next(yield step.value)) {
    if (step.value.kind === "write") left -= 1;
  }
  // PostgreSQL's store holds writes back until a query.
  yield* select(sql("SELECT 1"));
  process.kill(process.pid, "SIGKILL");
}

for (const { prototype } of [PostgresStore, SqliteStore]) {
  const session = Reflect.get(prototype, "session");
  prototype.session = function (access, body) {
    return session.call(this, access, (run) => body((work) => run(dying(work))));
  };
}
