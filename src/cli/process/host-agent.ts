import { Console } from "node:console";
import { exitOnSignal } from "./signals.ts";

const LINGER_MS = 500;

/**
 * Runs a command that loads the user's agent. The process exits when the command ends, whatever the agent left running.
 */
export async function hostingAgent(command: () => Promise<void>): Promise<void> {
  // Only results go to stdout.
  globalThis.console = new Console(process.stderr);
  exitOnSignal();
  try {
    await command();
  } finally {
    // The agent's open connections, or a run that was given up, would keep the process for ever.
    setTimeout(() => process.stdout.write("", () => process.exit()), LINGER_MS).unref();
  }
}
