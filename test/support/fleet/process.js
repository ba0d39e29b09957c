import { fork } from "node:child_process";
import { join } from "node:path";

/** Starts a worker process. Whatever it was asked and has not answered when it ends is answered `{ died: signal }`. */
export function startWorker() {
  const child = fork(join(import.meta.dirname, "worker.js"), { execArgv: ["--expose-gc", "--no-warnings"] });
  const waiting = new Map();
  let asked = 0;
  child.on("message", ({ number, answer }) => {
    waiting.get(number)?.(answer);
    waiting.delete(number);
  });
  let death;
  const ended = new Promise((resolve) => child.on("close", (code, signal) => resolve(signal ?? `exit ${code}`)));
  void ended.then((died) => {
    death = { died };
    for (const answer of waiting.values()) answer(death);
  });

  const ask = (command) => (input) =>
    new Promise((answer) => {
      if (death) return answer(death);
      waiting.set(++asked, answer);
      // A message that cannot be sent is answered when the process ends.
      child.send({ number: asked, command, input }, () => undefined);
    });

  return {
    /** Opens a gate, in place of any earlier one: `{ url, support, payments }`. */
    open: ask("open"),
    /** Runs `{ id, order?, amount?, payAt?, pauseAt?, dieAt? }`. The answer lists the `points` that it passed. */
    handle: ask("handle"),
    /** Lets the paused ticket of this id finish. */
    goOn: ask("goOn"),
    memory: ask("memory"),
    pid: child.pid,
    kill() {
      child.kill("SIGKILL");
      return ended;
    },
  };
}
