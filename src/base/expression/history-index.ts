import { type CelInput, type CelList, celList } from "@bufbuild/cel";
import type { CallHistory, EarlierCall } from "../history.ts";
import { isObject, type Json, type JsonObject, own } from "../json.ts";
import { valuesAt } from "../path.ts";
import { holdsRedacted } from "../redact.ts";
import { spellingOf, withNumbers } from "../spelling.ts";
import { answerIn } from "./answer.ts";
import type { CallFilter } from "./macros.ts";
import { isRedacted, READS_REDACTED, recordedToCel } from "./values.ts";

/** One tool's calls, by the values that they give to some arguments. */
interface Lookup {
  /** How much of the history it covers. */
  seen: number;
  readonly newest: Map<string, number>;
  /** The newest call in which one of those values is redacted, and so might be any. */
  newestRedacted: number;
}

/** One tool's calls, and the same again by the exact value of one argument. */
interface Group {
  seen: number;
  readonly all: CelInput[];
  readonly byValue: Map<Json | undefined, CelInput[]>;
  /** The types of those values. Values of two types may fail to compare, which is not the same as being unequal. */
  readonly types: Set<string>;
}

const INDEXES = new WeakMap<CallHistory, HistoryIndex>();

/** What is worked out from one run's history. Each part is built when it is first asked for, and then only extended. */
export class HistoryIndex {
  readonly #calls: CallHistory;
  readonly #answers = new Map<number, Json>();
  readonly #lookups = new Map<string, Lookup>();
  readonly #groups = new Map<string, Group>();
  /** The calls that expressions see, and each as a CEL value. */
  readonly #visible: EarlierCall[] = [];
  readonly #items: CelInput[] = [];
  #listed = 0;

  private constructor(calls: CallHistory) {
    this.#calls = calls;
  }

  static of(calls: CallHistory): HistoryIndex {
    const index = INDEXES.get(calls) ?? new HistoryIndex(calls);
    INDEXES.set(calls, index);
    return index;
  }

  /** The value of `history`. */
  list(): CelList {
    for (; this.#listed < this.#calls.length; this.#listed++) {
      const call = this.#calls[this.#listed] as EarlierCall;
      if (call.isFailedRead) continue;
      const { tool, args } = call;
      const result = this.#answerAt(this.#listed);
      this.#visible.push(call);
      this.#items.push(recordedToCel(result === undefined ? { tool, args } : { tool, args, result }));
    }
    return celList(this.#items);
  }

  /** The calls that a macro must go through. */
  calls({ tool, argument, isOneEnough }: CallFilter, scope: JsonObject): CelList {
    const { all, byValue, types } = this.#group(tool, argument?.name);
    const [value] = argument ? valuesAt(scope, argument.equals) : [];
    const type = comparableType(value);
    if (argument && (type === "other" || [...types].some((each) => each !== type))) return celList(all);
    const calls = byValue.get(value) ?? [];
    return celList(isOneEnough ? calls.slice(0, 1) : calls);
  }

  /** The value of `latest`. It throws where there is none, and never falls back on an older call. */
  latest(tool: string, match: JsonObject): CelInput {
    if (holdsRedacted(match)) throw new Error(READS_REDACTED);
    const names = Object.keys(match).sort();
    const { newest, newestRedacted } = this.#lookup(tool, names);
    const at = newest.get(keyOf(valuesOf(match, names))) ?? -1;
    const which = names.map((name) => `\`${name}\``).join(" and ");
    if (newestRedacted > at)
      throw new Error(`calls of \`${tool}\` cannot be told apart by ${which}, which is redacted`);
    if (at < 0) throw new Error(`this run has no earlier call of \`${tool}\`${which && ` with this ${which}`}`);
    if (this.#calls[at]?.isFailedRead) throw new Error(`the latest call of \`${tool}\` did not end well`);
    const answer = this.#answerAt(at);
    if (answer === undefined) throw new Error(`the latest call of \`${tool}\` has no result on record`);
    if (isRedacted(answer)) throw new Error(READS_REDACTED);
    return recordedToCel(answer);
  }

  #lookup(tool: string, names: readonly string[]): Lookup {
    const id = JSON.stringify([tool, names]);
    const lookup = this.#lookups.get(id) ?? { seen: 0, newest: new Map(), newestRedacted: -1 };
    this.#lookups.set(id, lookup);
    for (; lookup.seen < this.#calls.length; lookup.seen++) {
      const call = this.#calls[lookup.seen] as EarlierCall;
      if (call.tool !== tool) continue;
      const values = valuesOf(call.args, names);
      if (holdsRedacted(values)) lookup.newestRedacted = lookup.seen;
      else lookup.newest.set(keyOf(values), lookup.seen);
    }
    return lookup;
  }

  #group(tool: string, name: string | undefined): Group {
    const id = JSON.stringify([tool, name]);
    const group: Group = this.#groups.get(id) ?? { seen: 0, all: [], byValue: new Map(), types: new Set() };
    this.#groups.set(id, group);
    for (const items = this.list(); group.seen < items.size; group.seen++) {
      const call = this.#visible[group.seen] as EarlierCall;
      if (call.tool !== tool) continue;
      const item = this.#items[group.seen] as CelInput;
      const [value] = name === undefined ? [] : valuesAt(call.args, [name]);
      const alike = group.byValue.get(value) ?? [];
      alike.push(item);
      group.all.push(item);
      group.byValue.set(value, alike);
      group.types.add(comparableType(value));
    }
    return group;
  }

  #answerAt(at: number): Json | undefined {
    const result = this.#calls[at]?.result;
    if (result !== undefined && !this.#answers.has(at)) this.#answers.set(at, answerIn(result));
    return this.#answers.get(at);
  }
}

/** Two values of one of these types are equal in CEL exactly when they are in JavaScript. */
function comparableType(value: Json | undefined): string {
  return value === undefined || typeof value === "object" || isRedacted(value) ? "other" : typeof value;
}

function valuesOf(args: Json, names: readonly string[]): Json[] {
  return names.map((name) => (isObject(args) ? (own(args, name) ?? null) : args));
}

/** Values are the same here exactly when they are the same `target`. */
function keyOf(values: Json): string {
  return spellingOf(withNumbers(values));
}
