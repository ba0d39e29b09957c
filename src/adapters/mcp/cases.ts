import { randomUUID } from "node:crypto";
import { checkId } from "../../base/id.ts";
import { isObject, type Json, type JsonObject, kindOf } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { parsePath, valuesAt } from "../../base/path.ts";
import type { CaseInput } from "../../gate/run/open.ts";
import { refused } from "./call-params.ts";
import { objectAt } from "./messages.ts";
import { plain } from "./numbers.ts";

export interface CaseOptions {
  /** The case of every call. */
  readonly case?: string;
  /** The path of the argument that names each call's case. */
  readonly caseArg?: string;
  /** Run in shadow and assign nothing, even where a case is named. */
  readonly observe?: boolean;
}

export interface CallCase extends CaseInput {
  readonly callId?: string;
  /** The answer in place of a simulation. Even a read is simulated if it is withheld, or needs approval. */
  readonly unlessSent?: Error;
}

/** Says which case each call of a connection belongs to. */
export class Cases {
  readonly #options: CaseOptions;
  /** How many calls that name no case belong to one. Where clients share a connection, each is a case of its own. */
  readonly #unnamedCalls: number;
  #unnamed = { id: "", room: 0 };
  #expectsNames: boolean;

  constructor(options: CaseOptions, isShared: boolean) {
    this.#options = options;
    this.#unnamedCalls = isShared ? 1 : LIMITS.actions;
    this.#expectsNames = options.caseArg !== undefined;
  }

  /**
   * Each call is a turn of its own, so that an equal call is judged as a repeat and never answered from the record.
   * Only a client that sends its own call id can say that a call is the same one again.
   */
  of(params: JsonObject, isRead: boolean): CallCase {
    const meta = plain(objectAt(params, "_meta"));
    const key = (name: string): string | undefined => keyOf(meta[`shadowgate/${name}`], `\`shadowgate/${name}\``);
    const context = meta["shadowgate/context"];
    if (context !== undefined && !isObject(context)) throw refused(`\`shadowgate/context\` is ${kindOf(context)}`);
    const callId = key("call_id");
    const call = { context, callId, turn: callId ?? randomUUID(), sliceKey: key("slice_key") };

    const id = this.#options.case ?? this.#fromArguments(params) ?? key("case");
    this.#expectsNames ||= id !== undefined;
    if (id !== undefined) return { ...call, id, observe: this.#options.observe };
    // Simulating it would tell an agent that may be live on a case that it had done something.
    const place = this.#options.caseArg ?? "shadowgate/case";
    const unlessSent = this.#expectsNames ? refused(`it names no case in \`${place}\``) : undefined;
    if (unlessSent && !isRead) throw unlessSent;
    return { ...call, id: this.#unnamedCase(), observe: true, unlessSent };
  }

  /** A connection may last for weeks, and a run that is full would block even its reads. */
  #unnamedCase(): string {
    if (this.#unnamed.room === 0) this.#unnamed = { id: `mcp-${randomUUID()}`, room: this.#unnamedCalls };
    this.#unnamed.room -= 1;
    return this.#unnamed.id;
  }

  #fromArguments(params: JsonObject): string | undefined {
    const { caseArg } = this.#options;
    if (caseArg === undefined) return undefined;
    const found = plain(valuesAt(params.arguments, parsePath(caseArg)));
    const [id, another] = new Set(found.flatMap((value) => keyOf(value, `\`${caseArg}\``) ?? []));
    if (another !== undefined) throw refused(`\`${caseArg}\` names several cases`);
    return id;
  }
}

function keyOf(value: Json | undefined, what: string): string | undefined {
  if (value === undefined || value === null) return undefined;
  return checkId(typeof value === "number" ? String(value) : value, what);
}
