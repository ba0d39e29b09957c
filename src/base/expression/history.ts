import { type CelInput, CelScalar, celFunc, celList } from "@bufbuild/cel";
import { ShadowgateError } from "../errors.ts";
import type { CallHistory } from "../history.ts";
import { isObject } from "../json.ts";
import { HistoryIndex } from "./history-index.ts";
import {
  callNode,
  callOf,
  descendants,
  type FunctionCall,
  identNode,
  literalOf,
  type Node,
  replace,
} from "./syntax.ts";
import { fromCel } from "./values.ts";

/** One use of `latest`: the tool, and the arguments that it goes by. */
export interface LatestUse {
  readonly tool: string;
  readonly names: readonly string[];
}

const { DYN, STRING } = CelScalar;
/** A function is given only CEL values, so an empty list under this name stands for the run's index. */
export const INDEX_VARIABLE = "@index";
const HANDLES = new WeakMap<object, HistoryIndex>();

export const HISTORY_FUNCTIONS = [
  celFunc("@latest", [DYN, STRING, DYN], DYN, (handle, tool, match) => {
    const values = fromCel(match);
    if (!isObject(values)) throw new Error("`latest` is given a value that JSON cannot hold");
    return indexOf(handle).latest(tool, values);
  }),
];

export function handleOf(history: CallHistory): CelInput {
  const handle = celList([]);
  HANDLES.set(handle, HistoryIndex.of(history));
  return handle;
}

function indexOf(handle: unknown): HistoryIndex {
  return HANDLES.get(handle as object) as HistoryIndex;
}

/** Each use of `latest`. One whose tool and argument names are not written out is an `invalid_config` error. */
export function latestUses(root: Node): LatestUse[] {
  return descendants(root).flatMap((node) => {
    const call = callOf(node);
    return call?.name === "latest" ? [latestCall(call)] : [];
  });
}

/** If the names could come from the call, the model could leave one out, and be judged on some other record. */
function latestCall({ operands, isMethod }: FunctionCall): LatestUse {
  const [first, second] = operands;
  const tool = first && literalOf(first);
  const names =
    second?.exprKind.case === "structExpr"
      ? second.exprKind.value.entries.map(({ keyKind }) => keyKind.case === "mapKey" && literalOf(keyKind.value))
      : undefined;
  const isCall = !isMethod && operands.length === 2;
  if (isCall && typeof tool === "string" && names?.every((name) => typeof name === "string")) return { tool, names };
  throw new ShadowgateError("invalid_config", "`latest` takes a tool's name and a map of arguments, both written out", {
    help: 'write `latest("lookup_order", {"order_id": args.order_id})`, or `{}` for any call of the tool',
  });
}

/** Rewrites an expression to go through the run's index. It returns whether there was anything to rewrite. */
export function useIndex(root: Node): boolean {
  const calls = descendants(root).filter((node) => callOf(node)?.name === "latest");
  for (const node of calls) {
    replace(node, callNode("@latest", [identNode(INDEX_VARIABLE), ...(callOf(node)?.operands ?? [])]));
  }
  return calls.length > 0;
}
