import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  type Pair,
  Scalar,
  type YAMLMap,
} from "yaml";
import type { KeyPath } from "./place.ts";

export const QUOTE_IT = "put a whole expression or pattern in single quotes";
export const READ_AS_TAG = "a leading `!` starts a YAML tag, and is not part of the value";

const TEXT_TAG = "tag:yaml.org,2002:str";

interface Surprise {
  readonly keys: KeyPath;
  readonly offset: number;
  readonly problem: string;
  readonly help: string;
}

/**
 * Finds what is valid YAML, yet not what its writer meant: `007` is 7, and `! has(args.note)` loses its `!`.
 * Each is replaced by its own text, or by null, so that the rest of the document can still be read.
 */
export function findSurprises(document: Document): Surprise[] {
  const surprises: Surprise[] = [];
  const anchors = new Set<string>();

  function note(node: unknown, keys: KeyPath, problem: string, help: string): void {
    surprises.push({ keys, offset: (isNode(node) && node.range?.[0]) || 0, problem, help });
  }

  function visit(node: unknown, keys: KeyPath): unknown {
    if (!isNode(node)) return node;
    if (isAlias(node) && !anchors.has(node.source)) {
      note(node, keys, `YAML reads \`*${node.source}\` as an alias, and there is no such anchor`, QUOTE_IT);
      return new Scalar(null);
    }
    if (node.anchor) anchors.add(node.anchor);
    const misreading = misreadingOf(node) ?? misreadVersion(node, keys);
    if (misreading) note(node, keys, ...misreading);
    if (misreading && isScalar(node)) node.value = node.source;
    if (isSeq(node)) node.items = node.items.map((item, index) => visit(item, [...keys, index]));
    if (isMap(node)) visitPairs(node, keys);
    return node;
  }

  function visitPairs(map: YAMLMap, keys: KeyPath): void {
    const seen = new Set<string>();
    for (const pair of map.items) {
      const name = nameOf(pair);
      const inner = [...keys, name];
      if (seen.has(name)) note(pair.key, inner, `\`${name}\` is given twice`, "keep one, or join the two");
      if (name === "__proto__") note(pair.key, inner, "`__proto__` cannot be a key", "choose another name");
      if (map.flow && pair.value === null) {
        const help = "inside `{ }` a comma ends a value and a colon needs a space after it: write `total: 5000.5`";
        note(pair.key, inner, `\`${name}\` is read as a key with no value`, help);
      }
      seen.add(name);
      pair.value = visit(pair.value, inner);
    }
  }

  visit(document.contents, []);
  return surprises;
}

function nameOf({ key }: Pair): string {
  return isScalar(key) ? (key.source ?? "") : "";
}

function misreadingOf(node: Node): [problem: string, help: string] | undefined {
  if (node.tag !== undefined && node.tag !== TEXT_TAG) {
    return [READ_AS_TAG, QUOTE_IT];
  }
  if (!isScalar(node) || typeof node.value !== "number") return undefined;
  const { value, source = "" } = node;
  const isExact = /^[-+]?\d+$/.test(source) ? Number.isSafeInteger(value) : Number.isFinite(value);
  if (isExact && !/^[-+]?0[\dxo]/.test(source)) return undefined;
  return [`YAML reads \`${source}\` as the number ${value}`, `write \`"${source}"\` for text, or else a plain number`];
}

/** As a number `1.10` is 1.1, so two versions would be one release. A setting below 1, such as `0.70`, is a number. */
function misreadVersion(node: Node, keys: KeyPath): [problem: string, help: string] | undefined {
  if (keys[0] !== "agents" || keys[2] !== "release" || !isScalar(node) || typeof node.value !== "number")
    return undefined;
  const { value, source = "" } = node;
  const mayBeVersion = value >= 1 || /version/i.test(String(keys.at(-1)));
  if (!mayBeVersion || !/\.\d*[1-9]0+$/.test(source)) return undefined;
  return [
    `YAML reads \`${source}\` as the number ${value}`,
    `write \`"${source}"\` for a version, or else \`${value}\``,
  ];
}
