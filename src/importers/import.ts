import type { AgentSpec } from "../base/spec.ts";
import { importDecisions, importRuns, type RunImport } from "../gate/record/import.ts";
import type { RecordedRun } from "../gate/record/recorded-run.ts";
import type { Change, ImportProgress } from "../gate/record/staging.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { loadControl } from "../ledger/streams/control.ts";
import { knownCases, warningOfUnjoined } from "./cases.ts";
import { type DecisionsInput, readDecisions } from "./decisions.ts";
import { DiskSet } from "./disk-set.ts";
import { type Input, some } from "./input.ts";
import { type RunsInput, readRuns } from "./runs.ts";

export type DecisionImport = Record<Change | "withoutRun", number>;

/** Loads a file of runs into the ledger. `release` is given to those that name none. */
export async function importRunsFile(
  ledger: Ledger,
  spec: AgentSpec,
  input: RunsInput & { readonly release?: string },
): Promise<RunImport> {
  const release = input.release && (await releaseNamed(ledger, spec, input.release));
  const called = new Set<string>();
  async function* runs(): AsyncGenerator<RecordedRun> {
    for await (const run of readRuns(input)) {
      for (const { tool } of run.calls) called.add(tool);
      yield { ...run, release: run.release ?? release };
    }
  }
  const result = await importRuns(ledger, spec, runs(), progressOf(input));
  const unlisted = [...called].filter((tool) => !spec.tools.has(tool));
  if (unlisted.length > 0) input.warn(`the config does not list ${some(unlisted)}, so those calls count as blocked`);
  if (called.size === 0) input.warn("no run in this file calls a tool; were the calls left out of the transcripts?");
  return result;
}

function progressOf({ warn, onWritten }: Input): ImportProgress {
  return { onWritten, onWaiting: () => warn("waiting for another import of this agent to end") };
}

/** The release whose id, as commands print it, is `name`. Any other name is a label: `2` must not pick `2f9c…`. */
async function releaseNamed(ledger: Ledger, spec: AgentSpec, name: string): Promise<string> {
  if (!/^[\da-f]{12,}$/.test(name)) return name;
  const { state } = await ledger.read(() => loadControl(ledger, spec.name));
  return [...state.releases.keys()].find((id) => id.startsWith(name)) ?? name;
}

/** Loads a file of decisions into the ledger, and warns of those that join no run. */
export async function importDecisionsFile(
  ledger: Ledger,
  spec: AgentSpec,
  input: DecisionsInput,
): Promise<DecisionImport> {
  const known =
    input.absent === undefined ? { withRuns: [], undecided: [] } : await knownCases(ledger, spec.name, input.source);
  const unjoined = new DiskSet();
  try {
    const counts = await importDecisions(ledger, spec, readDecisions(input, spec, known), {
      ...progressOf(input),
      onWithoutRun: (id) => unjoined.add(id),
    });
    const warning = await warningOfUnjoined(ledger, spec.name, unjoined);
    if (warning) input.warn(warning);
    return { ...counts, withoutRun: unjoined.size };
  } finally {
    unjoined.close();
  }
}
