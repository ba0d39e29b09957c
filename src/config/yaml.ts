import {
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type YAMLError,
} from "yaml";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import type { ConfigProblem, KeyPath, Locate, SourcePosition } from "./place.ts";
import { findSurprises, QUOTE_IT, READ_AS_TAG } from "./yaml-surprises.ts";

const ALIAS_USES = 10_000;
const INDENT_OR_QUOTE = "check the indentation, and put a value that holds `: ` in single quotes";

/** The library's messages, where they speak of its own API or of YAML's grammar. */
const SYNTAX: Partial<Record<ErrorCode, readonly [problem: string, help: string]>> = {
  TAB_AS_INDENT: ["a tab is used to indent", "indent with spaces"],
  MULTIPLE_DOCS: ["a second document starts here", "remove the `---`, and list every agent under one `agents`"],
  BLOCK_AS_IMPLICIT_KEY: ["a value runs into a key", INDENT_OR_QUOTE],
  TAG_RESOLVE_FAILED: [READ_AS_TAG, QUOTE_IT],
  NON_STRING_KEY: ["a key must be plain text", "put it in single quotes"],
  RESOURCE_EXHAUSTION: ["it is nested too deeply", "remove some levels"],
};

interface Yaml {
  readonly value: unknown;
  readonly locate: Locate;
  /** What YAML reads otherwise than its writer is likely to have meant. */
  readonly problems: ConfigProblem[];
}

/** Reads YAML 1.2, in which `off` and `no` are text. Text that is not YAML throws. */
export function parseYaml(text: string, name: string): Yaml {
  const lineCounter = new LineCounter();
  // Plain errors quote no line of the file, which may hold a password. Repeated keys are reported as surprises.
  const options = { schema: "core", merge: true, stringKeys: true, uniqueKeys: false, prettyErrors: false };
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), { ...options, lineCounter });

  function positionOf(offset: number): SourcePosition {
    const { line, col } = lineCounter.linePos(offset);
    return { label: `${name}:${Math.max(line, 1)}:${col}`, offset };
  }

  // Syntax errors after the first are mostly caused by it.
  const [error] = document.errors;
  if (error) {
    const cause = document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED") ?? error;
    throw syntaxError(cause, positionOf(cause.pos[0]), text);
  }
  const problems = findSurprises(document).map(({ offset, ...surprise }) => ({ ...surprise, ...positionOf(offset) }));
  return {
    value: expand(document, name),
    locate: (keys, part) => positionOf(nodeAt(document, keys, part)?.range?.[0] ?? 0),
    problems,
  };
}

function syntaxError({ code, message }: YAMLError, { label }: SourcePosition, text: string): ShadowgateError {
  const [problem, help] = SYNTAX[code] ?? [message, `check the indentation and brackets; ${QUOTE_IT}`];
  return new ShadowgateError("invalid_config", `this is not valid YAML: ${problem}`, {
    place: label,
    help: pastedHelp(text) ?? help,
  });
}

/** A no-break space looks like a space, and YAML takes it for a letter. */
function pastedHelp(text: string): string | undefined {
  const line = text.split("\n").findIndex((each) => /(^ *|[:-])\u00A0/.test(each));
  return line < 0 ? undefined : `line ${line + 1} has a no-break space: type a plain one`;
}

function expand(document: Document, place: string): unknown {
  try {
    return document.toJS({ maxAliasCount: ALIAS_USES });
  } catch (error) {
    const problem = `its aliases cannot be expanded: ${messageOf(error)}`;
    throw new ShadowgateError("invalid_config", problem, { place, cause: error });
  }
}

/** The node that keys lead to, or the last one on their way. A map or list under a key is shown by that key. */
function nodeAt(document: Document, keys: KeyPath, part: "key" | "value"): Node | undefined {
  let key: unknown;
  let value: unknown = document.contents;
  for (const step of keys) {
    const parent = isAlias(value) ? value.resolve(document) : value;
    const pair = isMap(parent) ? parent.items.findLast((item) => isScalar(item.key) && item.key.value === step) : null;
    if (pair) [key, value] = [pair.key, pair.value];
    else if (isSeq(parent) && typeof step === "number") [key, value] = [undefined, parent.items[step]];
    else break;
  }
  const isWritten = isScalar(value) && value.value !== null;
  return (part === "value" && isWritten ? [value] : [key, value]).find((node) => isNode(node));
}
