import type { Ledger } from "../ledger/ledger.ts";
import { loadAll } from "../ledger/stream.ts";
import { decisionStream } from "../ledger/streams/decisions.ts";
import { quoted, some } from "./input.ts";
import { loosely } from "./tables/join.ts";

const PAGE = 500;

/** Those of the cases on which a source has decided nothing. */
export async function undecidedAmong(
  ledger: Ledger,
  agent: string,
  source: string,
  cases: readonly string[],
): Promise<string[]> {
  const undecided: string[] = [];
  for (let start = 0; start < cases.length; start += PAGE) {
    const page = cases.slice(start, start + PAGE).map((id) => ({ id, stream: decisionStream(ledger, agent, id) }));
    await ledger.read(() => loadAll(page.map(({ stream }) => stream)));
    for (const { id, stream } of page)
      if (!stream.state.isErased && !stream.state.bySource.has(source)) undecided.push(id);
  }
  return undecided;
}

/** The decided cases that have no run, and a warning if there are runs which they could have joined. */
export function unjoined(
  decided: ReadonlySet<string>,
  withRuns: readonly string[],
): { count: number; warning?: string } {
  const known = new Set(withRuns);
  const strays = [...decided].filter((id) => !known.has(id));
  if (strays.length === 0 || known.size === 0) return { count: strays.length };
  const alike = new Map(withRuns.map((id) => [loosely(id), id]));
  const altered = strays.map((id) => [id, alike.get(loosely(id))]).find(([, run]) => run !== undefined);
  const [id, run] = altered ?? [];
  const hint =
    id !== undefined && run !== undefined
      ? `${quoted(id)} may be the run ${quoted(run)}: export the ids as text, and import again`
      : `runs have ids such as ${some(withRuns.slice(0, 2))}`;
  return { count: strays.length, warning: `no run has the case ${some(strays, 3)}; ${hint}` };
}
