import { overlaps, type Path, parsePath, valuesAt } from "../../base/path.ts";
import { unmatched } from "../../identity/matching.ts";
import { isRedacted } from "../../identity/normalize.ts";
import { agree, differingFields, type FieldDifference } from "../../identity/shape.ts";
import { type Compared, shapeWithout } from "./compared.ts";
import { type Difference, pairsOf, wordingDifference } from "./differences.ts";

/**
 * The pairs of calls whose prose differs, in the agent's order. `isMatch` says that the two sides agree apart from it, so that any pair that is
 * left over differs in its prose, however the pairs were made.
 */
export function rewordedIn(agent: readonly Compared[], person: readonly Compared[], isMatch: boolean): Difference[] {
  const [ours = [], theirs = []] = [agent, person].map((side) => side.filter((each) => proseOf(each).length > 0));
  if (ours.length === 0) return [];
  const worded = new Map([...ours, ...theirs].map((each) => [each, wordedShape(each)]));
  const keys = (each: Compared): Compared["shape"] => worded.get(each) ?? each.shape;
  // A digest leaves prose out, so nothing shows that redacted prose was the same.
  const [hidden, open] = [
    ours.filter((each) => hiddenIn(each).length > 0),
    ours.filter((each) => hiddenIn(each).length === 0),
  ];
  const [left, right] = unmatched(open, theirs, { keys, matches: agree });
  const pairs = new Map(
    pairsOf(inShapeOrder([...left, ...hidden]), inShapeOrder(right)).map((pair) => [pair.agent, pair]),
  );
  return ours.flatMap((call) => {
    const pair = pairs.get(call);
    if (!pair) return [];
    const differing = differingFields(keys(pair.agent), keys(pair.person), []);
    const fields = [
      ...differing.filter(({ path }) => isMatch || proseOf(pair.agent).some((each) => overlaps(parsePath(path), each))),
      ...hiddenIn(pair.agent),
    ];
    return fields.length > 0 ? [wordingDifference({ ...pair, fields })] : [];
  });
}

function proseOf({ tool, isHandoff }: Compared): readonly Path[] {
  return (!isHandoff && tool?.compare && tool.compare.prose) || [];
}

function wordedShape({ action, tool, unknown }: Compared): Compared["shape"] {
  return shapeWithout(action, tool?.compare ? { ...tool, compare: { ...tool.compare, prose: [] } } : tool, unknown);
}

/** Prose that is redacted, or is inside a value that is. */
function hiddenIn(compared: Compared): FieldDifference[] {
  const { action, tool } = compared;
  return proseOf(compared).flatMap((prose) =>
    (tool?.redact ?? []).flatMap((path) => {
      const value = overlaps(path, prose) ? valuesAt(action.args, path).find(isRedacted) : undefined;
      return value === undefined ? [] : [{ path: path.join("."), agent: value, person: value }];
    }),
  );
}

/** Calls that agree apart from their prose come to stand at the same places. */
function inShapeOrder(actions: readonly Compared[]): Compared[] {
  return actions.toSorted(
    ({ shape: a }, { shape: b }) =>
      Number(a.family > b.family) - Number(a.family < b.family) || a.position - b.position,
  );
}
