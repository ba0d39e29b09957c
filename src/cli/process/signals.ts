import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Resolves when a server is told to stop. A second signal finds no listener, and ends the process at once. */
export function firstSignal(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      for (const signal of SIGNALS) process.off(signal, stop);
      resolve();
    };
    for (const signal of SIGNALS) process.on(signal, stop);
  });
}

/** Turns an interruption into an exit with the shell's code for it. Unlike a signal, an exit lets scratch files be removed. */
export function exitOnSignal(): void {
  for (const signal of [...SIGNALS, "SIGHUP"] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
}
