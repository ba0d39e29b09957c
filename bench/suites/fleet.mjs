import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { atLeast, interleave, timed } from "../support/measure.mjs";

const PROCESSES = 8;

async function measure(database, atOnce) {
  const urls = [await database(), await database()];
  const workers = [];
  while (workers.length < PROCESSES) {
    workers.push(fork(join(import.meta.dirname, "../support/fleet-worker.mjs"), [...urls, atOnce]));
    await once(workers.at(-1), "message");
  }
  const all = (work, count) => () =>
    timed(PROCESSES * count, () =>
      Promise.all(workers.map((worker) => worker.send({ work, count }) && once(worker, "message"))),
    );
  const result = await interleave(
    { action: all("actions", atOnce === 1 ? 400 : 1_600), insert: all("inserts", 2_000) },
    7,
  );
  const exits = workers.map((worker) => once(worker, "exit"));
  for (const worker of workers) worker.kill();
  await Promise.all(exits);
  const name = `shadow actions a second from 8 processes on PostgreSQL, ${atOnce} at once in each, over inserts`;
  return atLeast(name, result.ratio("insert", "action"), 0.4, result.summary);
}

export default async function fleet({ database }) {
  return [await measure(database, 1), await measure(database, 16)];
}
