import { type CelInput, type CelList, celList } from "@bufbuild/cel";
import type { CallHistory, EarlierCall } from "../history.ts";
import { isObject, type Json, type JsonObject, own } from "../json.ts";
import { holdsRedacted } from "../redact.ts";
import { spellingOf, withNumbers } from "../spelling.ts";
import { answerIn } from "./answer.ts";
import { isRedacted, READS_REDACTED, recordedToCel } from "./values.ts";

/** One tool's calls, by the values that they give to some arguments. */
interface Lookup {
  /** How much of the history it covers. */
  seen: number;
  readonly newest: Map<string, number>;
  /** The newest call in which one of those values is redacted, and so might be any. */
  newestRedacted: number;
}

const INDEXES = new WeakMap<CallHistory, HistoryIndex>();

/** What is worked out from one run's history. Each part is built when it is first asked for, and then only extended. */
export class HistoryIndex {
  readonly #calls: CallHistory;
  readonly #answers = new Map<number, Json>();
  readonly #lookups = new Map<string, Lookup>();
  readonly #items: CelInput[] = [];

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
    for (let at = this.#items.length; at < this.#calls.length; at++) {
      const { tool, args } = this.#calls[at] as EarlierCall;
      const result = this.#answerAt(at);
      this.#items.push(recordedToCel(result === undefined ? { tool, args } : { tool, args, result }));
    }
    return celList(this.#items);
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

  #answerAt(at: number): Json | undefined {
    const result = this.#calls[at]?.result;
    if (result !== undefined && !this.#answers.has(at)) this.#answers.set(at, answerIn(result));
    return this.#answers.get(at);
  }
}

function valuesOf(args: Json, names: readonly string[]): Json[] {
  return names.map((name) => (isObject(args) ? (own(args, name) ?? null) : args));
}

/** Values are the same here exactly when they are the same `target`. */
function keyOf(values: Json): string {
  return spellingOf(withNumbers(values));
}
