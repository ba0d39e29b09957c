import type { Ledger } from "../ledger/ledger.ts";
import { casesWithRuns } from "../ledger/queries/runs.ts";
import { loadDecisions } from "../ledger/streams/decisions.ts";
import type { DiskSet } from "./disk-set.ts";
import { quoted, some } from "./input.ts";
import type { KnownCases } from "./tables/absent.ts";
import { loosely } from "./tables/join.ts";

const PAGE = 500;
/** How many of the cases that join no run are searched for a likely reason. */
const UNJOINED_EXAMINED = 10_000;

/** The cases that have a run, and those of them on which a source has decided nothing. */
export async function knownCases(ledger: Ledger, agent: string, source: string): Promise<KnownCases> {
  const withRuns: string[] = [];
  const undecided: string[] = [];
  for await (const ids of pagesOfCases(ledger, agent)) {
    const streams = await ledger.read(() => loadDecisions(ledger, agent, ids));
    for (const [index, id] of ids.entries()) {
      const decisions = streams[index]?.state;
      withRuns.push(id);
      if (!decisions?.isErased && !decisions?.bySource.has(source)) undecided.push(id);
    }
  }
  return { withRuns, undecided };
}

/** A warning about decided cases that have no run, if there are runs which they could have joined. */
export async function warningOfUnjoined(ledger: Ledger, agent: string, unjoined: DiskSet): Promise<string | undefined> {
  if (unjoined.size === 0) return undefined;
  const ids = unjoined.first(UNJOINED_EXAMINED);
  const hint = await hintFor(ids, pagesOfCases(ledger, agent));
  return hint && `no run has the case ${some(ids, 3, unjoined.size)}; ${hint}`;
}

async function hintFor(unjoined: readonly string[], withRuns: AsyncIterable<string[]>): Promise<string | undefined> {
  const alike = new Map(unjoined.map((id) => [loosely(id), id]));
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
