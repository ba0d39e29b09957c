#!/usr/bin/env node
import { type Command, CommanderError } from "commander";
import { buildProgram } from "./program.ts";
import { fail } from "./terminal/output.ts";

// A reader such as `head` may close the pipe before the last line; that is no fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

const args = process.argv.slice(2);
let program: Command | undefined;
try {
  program = await buildProgram(args);
  await program.parseAsync(args, { from: "user" });
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else fail(error, program?.opts() ?? {});
}
