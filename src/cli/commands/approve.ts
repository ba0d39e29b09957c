import type { Command } from "commander";
import { answering } from "../answer.ts";

export function register(program: Command): void {
  answering(program.command("approve").description("let a pending call run once, with exactly its arguments"), true);
}
