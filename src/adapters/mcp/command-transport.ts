import { type ChildProcess, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { linesOf } from "./lines.ts";
import { encode } from "./messages.ts";
import { asServerFailure, type Connect, decodeFromStream, serverFailed } from "./server.ts";

const PATIENCE_MS = 1_000;

/** Starts a server as a child process, and speaks to it over its stdin and stdout. */
export function commandTransport(command: string, args: readonly string[]): Connect {
  return (events) => {
    const { onMessage, onFailure } = events;
    // A tool may show its environment to the model, and ours holds the ledger's password. The mark that
    // keeps a trial in shadow is left, since the server may have a gate of its own.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !/^SHADOWGATE_(?!OBSERVE$)/.test(name)),
    );
    const child = spawn(command, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    const ended = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not be started: ${error.message}`));
      child.on("exit", (code, signal) => resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`));
    });
    // A broken pipe means that the server has gone, which its exit says better.
    child.stdin.on("error", () => undefined);

    async function read(): Promise<void> {
      for await (const line of linesOf(child.stdout)) {
        const message = line.trim() === "" ? undefined : decodeFromStream(line, events);
        if (message) onMessage(message);
      }
    }

    const reading = read().catch((error: unknown) => onFailure(asServerFailure(error, "could not be read")));
    // Either may come without the other: a server's own child can hold the pipe open after it has gone.
    void Promise.race([reading, ended]).then(async () => {
      await soon(reading);
      onFailure(serverFailed((await soon(ended)) ?? "closed its stdout"));
    });

    return {
      send: (message) => void child.stdin.write(`${encode(message)}\n`),
      close: () => stop(child, ended),
    };
  };
}

async function stop(child: ChildProcess, ended: Promise<string>): Promise<void> {
  child.stdin?.end();
  for (const signal of ["SIGTERM", "SIGKILL"] as const) if ((await soon(ended)) === undefined) child.kill(signal);
  await ended;
  child.stdout?.destroy();
}

/** A promise's value, if it comes within a moment. */
async function soon<Value>(promise: Promise<Value>): Promise<Value | undefined> {
  const done = new AbortController();
  try {
    return await Promise.race([promise, sleep(PATIENCE_MS, undefined, { signal: done.signal })]);
  } finally {
    done.abort();
  }
}
