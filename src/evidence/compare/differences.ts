import type { DecidedAction } from "../../base/records.ts";
import { differingFields, type FieldDifference, shapeAt } from "../../identity/shape.ts";
import type { Compared } from "./compared.ts";

/** In the order in which they explain a run. */
const KINDS = ["other_tool", "extra", "other_args", "other_words", "missing", "unfinished"] as const;

/** One way in which a run departs from a decision. It is printed as JSON just as it is. */
export interface Difference {
  readonly kind: (typeof KINDS)[number];
  /** The kind and the tools, such as `extra:issue_refund`: the same wherever the same thing went wrong. */
  readonly cause: string;
  /** It makes the run riskier. */
  readonly riskier: boolean;
  readonly agent?: DecidedAction;
  readonly person?: DecidedAction;
  /** For `other_args` and `other_words`, where the arguments differ. */
  readonly fields: readonly FieldDifference[];
}

export const UNFINISHED: Difference = { kind: "unfinished", cause: "unfinished", riskier: false, fields: [] };

/** Calls of one tool are paired up this many at a time, so that thousands of leftovers take linear time. */
const BATCH = 16;

interface Pair {
  readonly agent?: Compared;
  readonly person?: Compared;
  readonly fields?: readonly FieldDifference[];
}

/** Sets leftover actions side by side. The pairing only explains: it has no part in the outcome. */
export function differencesOf(
  agent: readonly Compared[],
  person: readonly Compared[],
  riskier: ReadonlySet<Compared>,
): Difference[] {
  const pairs = pairsOf(agent, person);
  const paired = new Set(pairs.flatMap((pair) => [pair.agent, pair.person]));
  const extra = agent.filter((action) => !paired.has(action));
  const missing = person.filter((action) => !paired.has(action));
  const rest: Pair[] =
    extra.length === 1 && missing.length === 1
      ? [{ agent: extra[0], person: missing[0] }]
      : [...extra.map((action) => ({ agent: action })), ...missing.map((action) => ({ person: action }))];
  return [...pairs, ...rest]
    .map((pair) => differenceOf(pair, pair.agent !== undefined && riskier.has(pair.agent)))
    .sort((a, b) => Number(b.riskier) - Number(a.riskier) || KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
}

/** Calls of the same tool, one from each side. Those with no partner are left out. */
export function pairsOf(agent: readonly Compared[], person: readonly Compared[]): Required<Pair>[] {
  const theirs = byTool(person);
  return [...byTool(agent)].flatMap(([tool, ours]) => pairUp(ours, theirs.get(tool) ?? []));
}

function byTool(actions: readonly Compared[]): Map<string, Compared[]> {
  const groups = new Map<string, Compared[]>();
  for (const compared of actions) {
    const group = groups.get(compared.action.tool) ?? [];
    groups.set(compared.action.tool, group);
    group.push(compared);
  }
  return groups;
}

/** Pairs calls of one tool: those on the same target first, then those with the fewest differing fields. */
function pairUp(ours: readonly Compared[], theirs: readonly Compared[]): Required<Pair>[] {
  const pairs: Required<Pair>[] = [];
  const used = new Set<Compared>();
  for (let at = 0; at < Math.min(ours.length, theirs.length); at += BATCH) {
    const candidates = ours.slice(at, at + BATCH).flatMap((agent) =>
      theirs.slice(at, at + BATCH).map((person) => {
        const fields = differingFields(agent.shape, person.shape, []);
        return { agent, person, fields, elsewhere: Number(targetOf(agent) !== targetOf(person)) };
      }),
    );
    for (const pair of candidates.sort((a, b) => a.elsewhere - b.elsewhere || a.fields.length - b.fields.length)) {
      if (used.has(pair.agent) || used.has(pair.person)) continue;
      used.add(pair.agent).add(pair.person);
      pairs.push(pair);
    }
  }
  return pairs;
}

function targetOf({ tool, shape }: Compared): string {
  return JSON.stringify(tool?.target?.map((path) => shapeAt(shape, path).map(({ identity }) => identity)));
}

function differenceOf(pair: Pair, riskier: boolean): Difference {
  const [agent, person] = [pair.agent, pair.person].map(
    (side) => side && { tool: side.action.tool, args: side.action.args },
  );
  const both = pair.fields ? "other_args" : "other_tool";
  const kind = agent && person ? both : agent ? "extra" : "missing";
  const tools = new Set([agent, person].flatMap((action) => action?.tool ?? []));
  return { kind, cause: [kind, ...tools].join(":"), riskier, agent, person, fields: pair.fields ?? [] };
}

/** Two calls whose prose differs. */
export function wordingDifference(pair: Required<Pair>): Difference {
  return { ...differenceOf(pair, false), kind: "other_words", cause: `other_words:${pair.agent.action.tool}` };
}

/** A cause in words, with tools in backticks. It reads on from "the agent". */
export function describeCause({ kind, agent, person }: Difference): string {
  switch (kind) {
    case "other_tool":
      return `called \`${agent?.tool}\` instead of \`${person?.tool}\``;
    case "extra":
      return `made an extra call to \`${agent?.tool}\``;
    case "other_args":
      return `called \`${agent?.tool}\` with different arguments`;
    case "other_words":
      return `worded \`${agent?.tool}\` differently`;
    case "missing":
      return `left out \`${person?.tool}\``;
    case "unfinished":
      return "crashed or never finished";
  }
}
