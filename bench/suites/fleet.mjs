import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { atLeast, interleave, timed } from "../support/measure.mjs";

const PROCESSES = 8;

export default async function fleet({ database }) {
  const urls = [await database(), await database()];
  const workers = [];
  while (workers.length < PROCESSES) {
    workers.push(fork(join(import.meta.dirname, "../support/fleet-worker.mjs"), urls));
    await once(workers.at(-1), "message");
  }
  const all = (work, count) => () =>
    timed(PROCESSES * count, () =>
      Promise.all(workers.map((worker) => worker.send({ work, count }) && once(worker, "message"))),
    );
  const result = await interleave({ action: all("actions", 400), insert: all("inserts", 2_000) }, 7);
  for (const worker of workers) worker.kill();
  return [
    atLeast(
      "shadow actions a second from 8 processes on PostgreSQL, over inserts",
      result.ratio("insert", "action"),
      0.4,
      result.summary,
    ),
  ];
}
