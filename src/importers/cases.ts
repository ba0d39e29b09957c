import type { Ledger } from "../ledger/ledger.ts";
import { loadAll } from "../ledger/log/stream.ts";
import { casesWithRuns, runsOfCases } from "../ledger/queries/runs.ts";
import { decisionStream } from "../ledger/streams/decisions.ts";
import type { DiskMap } from "./disk-map.ts";
import { quoted, some } from "./input.ts";
import type { KnownCases } from "./tables/absent.ts";
import { loosely } from "./tables/join.ts";

const PAGE = 500;
/** How many of the cases that join no run are searched for a likely reason. */
const STRAYS_EXAMINED = 10_000;

/** The cases that have a run, and those of them on which a source has decided nothing. */
export async function knownCases(ledger: Ledger, agent: string, source: string): Promise<KnownCases> {
  const withRuns: string[] = [];
  const undecided: string[] = [];
  for await (const ids of pagesOfCases(ledger, agent)) {
    const page = ids.map((id) => ({ id, stream: decisionStream(ledger, agent, id) }));
    await ledger.read(() => loadAll(page.map(({ stream }) => stream)));
    for (const { id, stream } of page) {
      withRuns.push(id);
      if (!stream.state.isErased && !stream.state.bySource.has(source)) undecided.push(id);
    }
  }
  return { withRuns, undecided };
}

/** How many decided cases have no run, and a warning if there are runs which they could have joined. */
export async function unjoined(
  ledger: Ledger,
  agent: string,
  decided: DiskMap,
): Promise<{ count: number; warning?: string }> {
  const strays: string[] = [];
  let count = 0;
  for (const ids of decided.pagesOfKeys(PAGE)) {
    const runs = await ledger.read(() => runsOfCases(agent, ids));
    const joined = new Set(runs.filter(({ mode }) => mode === "shadow").map((run) => run.case_id));
    for (const id of ids) if (!joined.has(id) && ++count <= STRAYS_EXAMINED) strays.push(id);
  }
  const hint = count > 0 ? await hintFor(strays, pagesOfCases(ledger, agent)) : undefined;
  return { count, warning: hint && `no run has the case ${some(strays, 3, count)}; ${hint}` };
}

async function hintFor(strays: readonly string[], withRuns: AsyncIterable<string[]>): Promise<string | undefined> {
  const alike = new Map(strays.map((id) => [loosely(id), id]));
  let examples: string[] | undefined;
  for await (const page of withRuns) {
    examples ??= page.slice(0, 2);
    for (const run of page) {
      const id = alike.get(loosely(run));
      if (id !== undefined)
        return `${quoted(id)} may be the run ${quoted(run)}: export the ids as text, and import again`;
    }
  }
  return examples && `runs have ids such as ${some(examples)}`;
}

async function* pagesOfCases(ledger: Ledger, agent: string): AsyncGenerator<string[]> {
  const pageAfter = (id = ""): Promise<string[]> => ledger.read(() => casesWithRuns(agent, id, PAGE));
  for (let page = await pageAfter(); page.length > 0; page = await pageAfter(page.at(-1))) yield page;
}
