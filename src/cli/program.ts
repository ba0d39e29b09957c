import { createRequire } from "node:module";
import { Command } from "commander";

interface CommandModule {
  readonly register: (program: Command) => void;
}

type Group = Readonly<Record<string, () => Promise<CommandModule>>>;

/** By heading in the help. A command is loaded only when it is named, so that `kill` starts quickly. */
const COMMANDS: Readonly<Record<string, Group>> = {
  "Shadow and its evidence:": {
    demo: () => import("./commands/demo.ts"),
    init: () => import("./commands/init.ts"),
    import: () => import("./commands/import.ts"),
    report: () => import("./commands/report.ts"),
    check: () => import("./commands/check.ts"),
    review: () => import("./commands/review.ts"),
    actions: () => import("./commands/actions.ts"),
    releases: () => import("./commands/releases.ts"),
  },
  "Trials, with no side effect:": {
    run: () => import("./commands/run.ts"),
    compare: () => import("./commands/compare.ts"),
    eval: () => import("./commands/eval.ts"),
    backtest: () => import("./commands/backtest.ts"),
    rehearse: () => import("./commands/rehearse.ts"),
  },
  "Authority:": {
    status: () => import("./commands/status.ts"),
    keygen: () => import("./commands/keygen.ts"),
    owner: () => import("./commands/owner.ts"),
    promote: () => import("./commands/promote.ts"),
    demote: () => import("./commands/demote.ts"),
    reclassify: () => import("./commands/reclassify.ts"),
    grants: () => import("./commands/grants.ts"),
    drill: () => import("./commands/drill.ts"),
    kill: () => import("./commands/kill.ts"),
    resume: () => import("./commands/resume.ts"),
  },
  "Live work:": {
    approvals: () => import("./commands/approvals.ts"),
    approve: () => import("./commands/approve.ts"),
    reject: () => import("./commands/reject.ts"),
    handbacks: () => import("./commands/handbacks.ts"),
    resolve: () => import("./commands/resolve.ts"),
    undo: () => import("./commands/undo.ts"),
  },
  "The ledger:": {
    ledger: () => import("./commands/ledger.ts"),
    erase: () => import("./commands/erase.ts"),
  },
  "Servers:": {
    watch: () => import("./commands/watch.ts"),
    findings: () => import("./commands/findings.ts"),
    serve: () => import("./commands/serve.ts"),
    token: () => import("./commands/token.ts"),
    mcp: () => import("./commands/mcp.ts"),
  },
};

/**
 * The program with the command that the arguments name, or with all of them. Finding that name parses the common flags,
 * so `--version` and a flag that lacks its value both throw a `CommanderError` from here.
 */
export async function buildProgram(args: readonly string[]): Promise<Command> {
  const { version, description } = createRequire(import.meta.url)("../../package.json") as Record<string, string>;
  const program = new Command("shadowgate")
    .description(`${description}`)
    .version(`${version}`)
    .option("--config <file>", "the config file (default: shadowgate.yaml)")
    .option("--ledger <url>", "a SQLite file or postgres:// URL (default: SHADOWGATE_LEDGER, then the config's)")
    .option("--agent <name>", "the agent (optional when there is one)")
    .option("--release <id>", "the release, by any unambiguous prefix (default: the newest recorded)")
    .option("--json", "print the result as JSON")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();
  pointToHelp(program, program.name());

  const all = Object.entries(COMMANDS).flatMap(([heading, group]) =>
    Object.entries(group).map(([name, load]) => ({ heading, name, load })),
  );
  const word = program.parseOptions([...args]).operands[0];
  const named = all.filter(({ name }) => name === word);
  for (const { heading, load } of named.length > 0 ? named : all)
    (await load()).register(program.commandsGroup(heading));
  for (const command of program.commands) pointToHelp(command, `${program.name()} ${command.name()}`);
  return program;
}

/** Commander's own errors, such as a missing argument, say nothing of what to type. */
function pointToHelp(command: Command, typed: string): void {
  command.showHelpAfterError(`help: see \`${typed} --help\``);
  for (const inner of command.commands) pointToHelp(inner, `${typed} ${inner.name()}`);
}
