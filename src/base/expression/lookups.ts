import type { Path } from "../path.ts";
import { type Expression, parseSource } from "./expression.ts";
import { callOf, childrenOf, type Node, pathOf, pathsRead } from "./syntax.ts";

/** For each loop variable, the paths that its items come from. */
type Loops = ReadonlyMap<string, readonly Path[]>;

const SEARCHES = ["_==_", "_!=_", "@in"];

/**
 * The paths by which an expression picks a value out of something else: as an index, in `latest`, or by a test against
 * the items of a list. In `context.totals[args.order] * args.share`, that is `args.order`.
 */
export function lookupPaths({ source }: Expression): Path[] {
  return lookupsIn(parseSource(source), new Map());
}

function lookupsIn(node: Node, loops: Loops): Path[] {
  const loop = node.exprKind.case === "comprehensionExpr" ? node.exprKind.value : undefined;
  const inner = loop?.iterRange ? new Map(loops).set(loop.iterVar, itemPaths(loop.iterRange, loops)) : loops;
  return [
    ...keysAt(node, loops).flatMap((key) => resolved(key, loops)),
    ...childrenOf(node).flatMap((child) => lookupsIn(child, child === loop?.iterRange ? loops : inner)),
  ];
}

function keysAt(node: Node, loops: Loops): readonly Node[] {
  const { name = "", operands = [] } = callOf(node) ?? {};
  if (name === "_[_]" || name === "latest") return operands.slice(1);
  // A test against a constant picks nothing out.
  const isSearch = SEARCHES.includes(name) && operands.every((operand) => pathsRead(operand).length > 0);
  return isSearch && (loops.size > 0 || name === "@in") ? operands : [];
}

/** Where the range is worked out, as by `filter`, an item may come from anything that it reads. */
function itemPaths(range: Node, loops: Loops): Path[] {
  const paths = resolved(range, loops);
  return pathOf(range) ? paths.map((path) => [...path, "*"]) : paths;
}

/** The paths that a node reads, with loop variables traced back to the scope. */
function resolved(node: Node, loops: Loops): Path[] {
  return pathsRead(node).flatMap(([name = "", ...rest]) => {
    const sources = loops.get(name);
    if (!sources) return [[name, ...rest]];
    // A loop over a map gives its keys, which no path names.
    return sources.map((path) =>
      path.at(-1) !== "*" ? path : rest.length > 0 ? [...path, ...rest] : path.slice(0, -1),
    );
  });
}
