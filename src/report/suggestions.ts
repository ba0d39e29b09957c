import { Document, visit } from "yaml";
import type { Path } from "../base/path.ts";
import type { AgentSpec, Comparison } from "../base/spec.ts";
import type { Assessment } from "../evidence/assess.ts";
import { type Loosening, loosened, looseningsFor } from "../evidence/compare/loosening.ts";
import { type Group, Groups } from "./groups.ts";

const MOST_CHANGES = 4;
const FEWEST_RUNS = 3;
const MOST_SHOWN = 5;

/** A change to `compare`, and how many disagreements it would turn into matches. It is printed as JSON just as it is. */
export interface Suggestion {
  /** With tools and arguments in backticks. */
  readonly change: string;
  readonly runs: number;
  /** YAML for the agent's `tools`, with the whole `compare` of each tool that changes. */
  readonly config: string;
}

/** The runs that need just these changes, by their descriptions. */
interface Need extends Group {
  readonly changes: ReadonlyMap<string, Loosening>;
}

/** Finds the small changes to `compare` that many disagreements come down to, in bounded memory. */
export class Suggestions {
  readonly #spec: AgentSpec;
  readonly #needs = new Groups<Need>();

  constructor(spec: AgentSpec) {
    this.#spec = spec;
  }

  add({ run, differences, ruling }: Assessment): void {
    if (run.mode === "live" || ruling === "person_right" || differences.length === 0) return;
    const changes = new Map<string, Loosening>();
    for (const difference of differences) {
      const tool = this.#spec.tools.get(difference.agent?.tool ?? "");
      const found = tool && looseningsFor(tool, difference);
      for (const change of found ?? []) changes.set(describe(change), change);
      if (!found?.length || changes.size > MOST_CHANGES) return;
    }
    this.#needs.add([...changes.keys()].sort().join("\n"), () => ({ changes, count: 0 }));
  }

  /** The most helpful first. Each also counts the runs that need only a part of it. */
  best(): Suggestion[] {
    const needs = this.#needs.largestFirst();
    const isPartOf = (part: Need, { changes }: Need): boolean =>
      [...part.changes.keys()].every((key) => changes.has(key));
    return needs
      .filter(({ count }) => count >= FEWEST_RUNS)
      .map((need) => ({
        change: [...need.changes.keys()].sort().join("; "),
        runs: needs.reduce((runs, other) => runs + (isPartOf(other, need) ? other.count : 0), 0),
        config: configOf(this.#spec, [...need.changes.values()]),
      }))
      .sort((a, b) => b.runs - a.runs)
      .slice(0, MOST_SHOWN);
  }
}

const STEP_WORDS = { case: "in any letter case", space: "with any spacing", number: "as a number" };

function describe(change: Loosening): string {
  const paths = change.key === "unordered" ? change.lists : [change.path];
  const subject = `compare ${paths.map((path) => `\`${dotted(path)}\``).join(" and ")} of \`${change.tool}\``;
  if (change.key === "normalize") return `${subject} ${STEP_WORDS[change.step]}`;
  if (change.key === "prose") return `${subject} as prose`;
  return `${subject} in any order${paths.length > 1 ? ", row by row" : ""}`;
}

function configOf({ tools }: AgentSpec, changes: readonly Loosening[]): string {
  const changed = [...tools.values()].flatMap(({ name, compare }) => {
    const own = changes.filter(({ tool }) => tool === name);
    return compare && own.length > 0 ? [[name, { compare: asWritten(loosened(compare, own)) }] as const] : [];
  });
  const document = new Document(Object.fromEntries(changed), { aliasDuplicateObjects: false });
  visit(document, {
    Seq(_, list) {
      list.flow = true;
    },
  });
  return document.toString({ flowCollectionPadding: false, lineWidth: 0 });
}

function asWritten({ ignore, unordered, together = [], tolerance, normalize = [], prose = [] }: Comparison): object {
  const written = {
    ignore: ignore.map(dotted),
    unordered: [...unordered.map(dotted), ...together.map((group) => group.map(dotted))],
    tolerance: Object.fromEntries(tolerance.map(({ path, within }) => [dotted(path), within])),
    normalize: Object.fromEntries(
      normalize.map(({ path, steps }) => [
        dotted(path),
        steps.map((step) => (typeof step === "string" ? step : step.source)),
      ]),
    ),
    prose: prose.map(dotted),
  };
  return Object.fromEntries(Object.entries(written).filter(([, value]) => Object.keys(value).length > 0));
}

function dotted(path: Path): string {
  return path.join(".");
}
