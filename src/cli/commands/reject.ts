import type { Command } from "commander";
import { answering } from "../answer.ts";

export function register(program: Command): void {
  answering(
    program.command("reject").description("refuse a pending call, or take back an approval not yet used"),
    false,
  );
}
