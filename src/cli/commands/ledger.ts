import type { Command } from "commander";
import { parseDuration } from "../../base/duration.ts";
import { ShadowgateError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { readCheckpoint, writeCheckpoint } from "../../ledger/maintenance/checkpoint.ts";
import { type Verification, verifyLedger } from "../../ledger/maintenance/verify.ts";
import { copyLedger } from "../../operations/copy-ledger.ts";
import { findLedger, withLedger } from "../open.ts";
import { byOption, optionsOf, personOf } from "../options/common.ts";
import { olderThanOption, type RetentionOptions, reasonOption, removeOldCases } from "../retention.ts";
import { exitWithNo, print, progress, warn } from "../terminal/output.ts";
import { indented } from "../terminal/records.ts";

export function register(program: Command): void {
  const ledger = program.command("ledger").description("verify, checkpoint, copy, migrate or prune the ledger");
  ledger
    .command("verify")
    .description("exit 1 if the ledger was edited, or has lost what a checkpoint saw")
    .option("--checkpoint <file>", "a file from `shadowgate ledger checkpoint`")
    .action(verify);
  ledger
    .command("checkpoint")
    .description("write the head of every stream to a file, to be kept elsewhere")
    .argument("<file>")
    .action(checkpoint);
  ledger
    .command("copy")
    .description("copy the ledger into an empty one, signatures intact, and kill its signed agents here")
    .requiredOption("--to <url>", "a postgres:// URL or a SQLite file")
    .addOption(byOption())
    .action(copy);
  ledger
    .command("migrate")
    .description("bring an older ledger to this version's format, which stops every process of the older version")
    .option("--wait <duration>", "how long to keep trying while the ledger is busy", "1m")
    .action(migrate);
  ledger
    .command("prune")
    .description("erase an agent's old cases and shrink each of their runs to a tombstone, after a preview")
    .addOption(olderThanOption().makeOptionMandatory())
    .option("--yes", "go ahead without asking")
    .addOption(reasonOption())
    .addOption(byOption())
    .action((_: unknown, command: Command) => removeOldCases("prune", optionsOf<RetentionOptions>(command)));
}

async function verify(_: unknown, command: Command): Promise<void> {
  const options = optionsOf<{ checkpoint?: string }>(command);
  const { checkpoint: file } = options;
  const onProgress = progress("streams verified");
  const verification = await withLedger(options, (ledger) =>
    verifyLedger(ledger, { heads: file === undefined ? undefined : readCheckpoint(ledger, file), onProgress }),
  ).catch((error: unknown): Verification => {
    if (error instanceof ShadowgateError && error.code === "ledger_corrupt")
      return { streams: 0, events: 0, faults: 1, problems: [error.problem] };
    throw error;
  });
  const { streams, events, faults, problems } = verification;
  const heading =
    faults === 0
      ? `OK  ${counted(events, "event")} in ${counted(streams, "stream")} verify.`
      : `FAIL  ${counted(faults, "fault")}:`;
  print(options, { ok: faults === 0, ...verification }, [heading, ...indented(problems)]);
  if (faults > 0) exitWithNo();
}

async function checkpoint(file: string, _: unknown, command: Command): Promise<void> {
  const options = optionsOf(command);
  const streams = await withLedger(options, (ledger) => writeCheckpoint(ledger, file));
  print(options, { file, streams }, [
    `Wrote the heads of ${counted(streams, "stream")} to ${file}. Keep it where the ledger's writers cannot.`,
  ]);
}

async function copy(_: unknown, command: Command): Promise<void> {
  const options = optionsOf<{ to: string; by?: string }>(command);
  const copied = await withLedger(options, (ledger) =>
    copyLedger(ledger, options.to, personOf(options), progress("rows copied")),
  );
  const killed = copied.killed.map(
    (agent) => `${agent} is now killed in the old ledger, so that only the new one can act.`,
  );
  print(options, copied, [`Copied ${counted(copied.rows, "row")} to ${copied.to}, and verified them.`, ...killed]);
  if (copied.key_file) {
    warn(
      `the redaction key was not copied: set SHADOWGATE_REDACT_KEY to the text of ${copied.key_file} wherever the new ledger is used`,
    );
  }
}

async function migrate(_: unknown, command: Command): Promise<void> {
  const options = optionsOf<{ wait: string }>(command);
  const patience = parseDuration(options.wait);
  await Ledger.use((await findLedger(options)).url, { asItIs: true }, async (ledger) => {
    const { location, format: from } = ledger;
    await ledger.migrate(patience);
    const { format: to } = ledger;
    print(options, { ledger: location, from, to }, [
      from === to
        ? `${location} already has format ${to}.`
        : `Migrated ${location} from format ${from} to ${to}. Processes of the older version cannot act: replace them.`,
    ]);
  });
}
