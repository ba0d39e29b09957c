import type { Path } from "../path.ts";
import { callOf, childrenOf, elementsOf, type FunctionCall, type Node, parseTree, pathOf, stepOf } from "./syntax.ts";

// `reads` says that `args.lines.map(l, l.amount)` reads all of `args.lines`. This follows values through indexes, lists
// and macros, to tell that only `args.lines.*.amount` is used. What it cannot follow counts as used whole.

interface Use {
  /** `*` is any item or key. */
  readonly path: Path;
  /** Only the size or the keys of the value are used, and nothing that it holds. */
  readonly isShallow: boolean;
}

/** A part of the scope that a value may come from, wrapped in `depth` lists that the expression built. */
interface Origin {
  readonly path: Path;
  readonly depth: number;
}

type Bindings = ReadonlyMap<string, readonly Origin[]>;

const ANY = "*";
/** Nested macros can double the origins at each level. */
const MOST_ORIGINS = 64;

/**
 * A path by which an expression's value may depend on what is at or below `hidden`, if there is one. It is followed
 * through the `facts`, which must have no circle. What `latest` gives is at `latest.TOOL`.
 */
export function dependenceOn(
  source: string,
  hidden: Path,
  facts: ReadonlyMap<string, { readonly source: string }> = new Map(),
): Path | undefined {
  const flow = new Flow(facts);
  flow.use(parseTree(source), new Map());
  return flow.uses.find(({ path, isShallow }) => {
    if (isShallow && path.length < hidden.length) return false;
    return path.slice(0, hidden.length).every((step, at) => step === hidden[at] || step === ANY || hidden[at] === ANY);
  })?.path;
}

class Flow {
  readonly uses: Use[] = [];
  readonly #facts: ReadonlyMap<string, { readonly source: string }>;
  readonly #followed = new Map<string, readonly Origin[]>();

  constructor(facts: ReadonlyMap<string, { readonly source: string }>) {
    this.#facts = facts;
  }

  use(node: Node, bindings: Bindings): void {
    this.#record(this.#originsOf(node, bindings), false);
  }

  /**
   * Records the origins as used. It returns none, since a value computed from them is not itself a part of the scope.
   */
  #record(origins: readonly Origin[], isShallow: boolean): Origin[] {
    for (const { path } of origins) {
      this.uses.push({ path, isShallow });
      if (!isShallow && isFacts(path)) this.#record(this.#factOrigins(ANY), false);
    }
    return [];
  }

  #factOrigins(name: string): readonly Origin[] {
    const named = [...this.#facts].filter(([each]) => name === ANY || each === name);
    return named.flatMap(([each, { source }]) => {
      const origins = this.#followed.get(each) ?? this.#originsOf(parseTree(source), new Map());
      this.#followed.set(each, origins);
      return origins;
    });
  }

  #originsOf(node: Node | undefined, bindings: Bindings): readonly Origin[] {
    const origins = node ? this.#follow(node, bindings) : [];
    return origins.length > MOST_ORIGINS ? this.#record(origins, false) : origins;
  }

  #follow(node: Node, bindings: Bindings): readonly Origin[] {
    const { exprKind } = node;
    if (exprKind.case === "identExpr") {
      const { name } = exprKind.value;
      return bindings.get(name) ?? [{ path: [name], depth: 0 }];
    }
    if (exprKind.case === "selectExpr") {
      const parents = this.#originsOf(exprKind.value.operand, bindings);
      return exprKind.value.testOnly ? this.#record(parents, true) : this.#inside(parents, exprKind.value.field);
    }
    if (exprKind.case === "comprehensionExpr") {
      const { iterRange, iterVar, accuVar, loopCondition, loopStep, result } = exprKind.value;
      // A macro starts from a constant and only adds to it, so one pass of its loop shows every origin of its result.
      const inner = new Map(bindings).set(accuVar, []);
      inner.set(iterVar, this.#inside(this.#originsOf(iterRange, bindings), ANY));
      if (loopCondition) this.use(loopCondition, inner);
      return this.#originsOf(result, new Map(bindings).set(accuVar, this.#originsOf(loopStep, inner)));
    }
    const items = elementsOf(node)?.flatMap((element) => this.#originsOf(element, bindings));
    if (items) return items.map(({ path, depth }) => ({ path, depth: depth + 1 }));
    const call = callOf(node);
    const followed = call && this.#followCall(call, bindings);
    if (followed) return followed;
    for (const child of childrenOf(node)) this.use(child, bindings);
    return [];
  }

  #followCall({ name, operands }: FunctionCall, bindings: Bindings): readonly Origin[] | undefined {
    const [first, second] = operands;
    const originsOf = (node: Node): readonly Origin[] => this.#originsOf(node, bindings);
    if (first && name === "size") return this.#record(originsOf(first), true);
    if (!first || !second) return undefined;
    if (name === "latest") {
      this.use(second, bindings);
      return [{ path: [name, stepOf(first) ?? ANY], depth: 0 }];
    }
    if (name === "_[_]") {
      this.use(second, bindings);
      return this.#inside(originsOf(first), stepOf(second) ?? ANY);
    }
    if (name === "_?_:_") {
      this.use(first, bindings);
      return operands.slice(1).flatMap(originsOf);
    }
    // Arguments are an object, so `in` looks at their keys. Any other value may be a list, whose items it compares.
    if (name === "@in" && pathOf(second)?.join() === "args" && !bindings.has("args")) {
      this.use(first, bindings);
      return [];
    }
    if (name !== "_+_") return undefined;
    const origins = operands.flatMap(originsOf);
    const summed = origins.filter(({ depth }) => depth === 0);
    this.#record(summed, false);
    return origins.filter(({ depth }) => depth > 0);
  }

  #inside(parents: readonly Origin[], step: string): Origin[] {
    const fromScope = parents.filter(({ depth }) => depth === 0);
    if (step === ANY) this.#record(fromScope, true);
    return parents.flatMap(({ path, depth }) => {
      if (depth > 0) return [{ path, depth: depth - 1 }];
      return [{ path: [...path, step], depth }, ...(isFacts(path) ? this.#factOrigins(step) : [])];
    });
  }
}

function isFacts(path: Path): boolean {
  return path.length === 1 && path[0] === "facts";
}
