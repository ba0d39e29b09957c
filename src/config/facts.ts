import type { Expression } from "../base/expression/expression.ts";
import type { Place } from "./place.ts";
import { expressionAt, type ToolSignature } from "./references.ts";

type Facts = ReadonlyMap<string, Expression>;

const NAME = /^[A-Za-z]\w*$/;

/** A tool's facts, each after those that it reads. One that is part of a circle is reported and left out. */
export function compileFacts(input: Readonly<Record<string, string>>, tool: ToolSignature, place: Place): Facts {
  const written = new Map<string, Expression>();
  for (const [name, source] of Object.entries(input)) {
    const here = place.at(name);
    if (!NAME.test(name)) here.reportKey(`\`${name}\` cannot name a fact`, "use letters, digits and `_`");
    const expression = expressionAt(source, [tool], here);
    if (expression) written.set(name, expression);
  }
  const ordered = new Map<string, Expression>();
  const visited = new Set<string>();
  const visit = (name: string, trail: readonly string[]): boolean => {
    if (trail.includes(name)) {
      const circle = [...trail.slice(trail.indexOf(name)), name].map((each) => `\`${each}\``).join(" reads ");
      place
        .at(name)
        .report(`a fact cannot depend on itself: ${circle}`, "read other facts by name, and in one direction");
    }
    const expression = written.get(name);
    if (visited.has(name) || !expression) return ordered.has(name);
    visited.add(name);
    const isSound = namesRead(expression, written).every((other) => visit(other, [...trail, name]));
    if (isSound) ordered.set(name, expression);
    return isSound;
  };
  for (const name of written.keys()) visit(name, []);
  return ordered;
}

/** The facts on which any of the expressions depends, directly or through others. */
export function factsBehind(expressions: readonly (Expression | undefined)[], facts: Facts = new Map()): Facts {
  const needed = new Set(expressions.flatMap((expression) => (expression ? namesRead(expression, facts) : [])));
  for (const [name, fact] of [...facts].reverse()) {
    if (needed.has(name)) for (const other of namesRead(fact, facts)) needed.add(other);
  }
  return new Map([...facts].filter(([name]) => needed.has(name)));
}

/** An expression that reads `facts` whole, or by a computed name, reads them all. */
function namesRead({ reads }: Expression, facts: Facts): string[] {
  const names = reads.flatMap(([variable, name]) => (variable === "facts" ? (name ?? [...facts.keys()]) : []));
  return names.filter((name) => facts.has(name));
}
