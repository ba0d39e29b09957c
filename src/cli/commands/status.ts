import type { Command } from "commander";
import { short } from "../../base/digest.ts";
import { limitText } from "../../operations/limit-text.ts";
import type { KillView, Status } from "../../operations/schemas.ts";
import { statusOf } from "../../operations/status.ts";
import { withAgent } from "../open.ts";
import { optionsOf } from "../options/common.ts";
import { print, table, warn } from "../terminal/output.ts";
import { signOffText } from "../terminal/records.ts";

export function register(program: Command): void {
  program
    .command("status")
    .description("show an agent's stage, owners, locks, limits and trips, and what waits for people")
    .action(async (_: unknown, command: Command) => {
      const options = optionsOf(command);
      await withAgent(options, async ({ ledger, spec }) => {
        const status = await statusOf(ledger, spec, options.release);
        print(options, status, linesOf(status));
        if (spec.notify && !process.env[spec.notify.secretEnv])
          warn(`${spec.notify.secretEnv} is not set here, so notices from here go unsigned`);
      });
    });
}

function linesOf(status: Status): string[] {
  const { release, stage, percent, sign_off, killed, waiting, locks, withheld } = status;
  const facts = [
    ["agent", status.agent],
    ["ledger", status.ledger],
    ["release", release ? short(release) : "none: it has no runs yet"],
    ["stage", stage === "canary" ? `canary at ${percent}%` : stage],
    ...(killed ? [["KILLED", killText(killed)]] : []),
    ["owners", status.owners.map(({ name }) => name).join(", ") || "none"],
    ["sign-off", sign_off ? signOffText(sign_off) : (status.lapse ?? "none")],
    ...status.also_signed.map((other) => ["also signed", signOffText(other)]),
    ...(withheld.length > 0 ? [["withheld", `${withheld.join(", ")}: see \`shadowgate reclassify\``]] : []),
    ...status.limits.map((limit) => ["limit", `${limit.name} on ${limitText(limit)}`]),
    [
      "waiting",
      `approvals ${waiting.approvals}, hand-backs ${waiting.hand_backs}, unsettled actions ${waiting.unsettled}`,
    ],
    ...status.kills.filter(({ at }) => at !== killed?.at).map((kill) => ["past kill", killText(kill)]),
  ];
  const rows = locks.map(({ tool, effect, live_tools, signed }) => [
    tool,
    effect,
    live_tools ? "open" : "closed",
    signed ? "open" : "closed",
  ]);
  return [
    ...table(facts),
    ...(rows.length > 0 ? ["", ...table([["tool", "effect", "live_tools", "sign-off"], ...rows])] : []),
    ...wayBack(status),
  ];
}

function wayBack({ killed, lapse }: Status): string[] {
  if (killed) return ["", "Lift the kill with: shadowgate resume --signing-key FILE, or shadowgate resume --to shadow"];
  return lapse ? ["", "Sign again with: shadowgate promote --resign --signing-key FILE"] : [];
}

function killText({ at, by, reason }: KillView): string {
  return `${at} by ${by}${reason ? `: ${reason}` : ""}`;
}
