import { unescape } from "node:querystring";
import type { Json, JsonObject } from "../base/json.ts";
import { changeAt, type Path } from "../base/path.ts";
import { REDACTED, withoutCredentials } from "../base/redact.ts";
import { clipped } from "../base/text.ts";
import { type Difference, holds, movedPaths } from "./compare.ts";
import { isOnRoute, type SqlContract } from "./contracts.ts";
import {
  type Change,
  type Expected,
  type Field,
  fieldValues,
  type Identified,
  isPosition,
  kindOfChange,
} from "./facts.ts";
import { covers, leavesOf } from "./leaves.ts";
import { isSecretStep, splitStep } from "./path-secrets.ts";
import { SECRET_NAME, stepsOf } from "./request.ts";
import { structureOf } from "./values.ts";

const NAMES_SHOWN = 8;
const VALUE_LENGTH = 300;
const RESOURCE_TYPE = /^[A-Z][A-Za-z]+$/;
const FHIR_ID = /^[A-Za-z\d.-]{1,64}$/;
const PAST = { insert: "inserted", update: "updated", delete: "deleted" } as const;

/** One field as it was sent and as it is stored. Values are JSON text, cut short and redacted. */
export interface Comparison {
  readonly table: string;
  readonly field: string;
  readonly sent: string;
  /** Null where no record was found. */
  readonly stored: string | null;
  readonly equal: boolean;
}

/** A request's path as it may be recorded, and what was taken out of it. */
export interface ShownPath {
  readonly text: string;
  readonly secrets: readonly string[];
}

/** Names as a message lists them. */
export function listed(names: readonly string[]): string {
  const shown = names.slice(0, NAMES_SHOWN).map((name) => `\`${name.slice(0, 80)}\``);
  return shown.join(", ") + (names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "");
}

export function uncheckedDoubts(paths: readonly string[]): string[] {
  return paths.length > 0 ? [`the contract neither checks ${listed(paths)} nor lists it as \`unchecked\``] : [];
}

/** A record by its id where that is a number or a resource's. Any other key could be personal, or a session's token. */
export function nameOf({ table, id, identity, isRedacted }: Identified): string {
  if (!identity) return isPosition(id) ? `a row of \`${table}\`` : `\`${table}/${id}\``;
  return !isRedacted && /^\[\d+\]$/.test(id) ? `row ${id.slice(1, -1)} of \`${table}\`` : `a row of \`${table}\``;
}

export function describeChange(change: Change): string {
  const { before, after } = change;
  const moved = before && after ? [...new Set(movedPaths(before, after).map(([name = ""]) => name))] : [];
  return `${nameOf(change)} was ${PAST[kindOfChange(change)]}${moved.length > 0 ? ` (${listed(moved)})` : ""}`;
}

/** Each part of a request that a contract reads, and the column that it goes into. */
function sourcesOf(contract: SqlContract): { table: string; column: string; read: Path }[] {
  return [contract, ...contract.also].flatMap(({ table, key, values }) =>
    [...key, ...values].flatMap(([column, { reads }]) => reads.map((read) => ({ table, column, read }))),
  );
}

/** The only way from a sent or stored value to a reason or a report, so that redaction cannot be forgotten. */
export class Wording {
  readonly #redact: Path[];
  readonly #contracts: readonly SqlContract[];
  readonly #isFhir: boolean;
  /** Each column that a contract fills from a step of the path, with the step before that one. */
  readonly #fromPath: { table: string; column: string; previous?: string }[];

  /** A column that a contract fills from a hidden part of the request is hidden too, whatever its own name. */
  constructor(redact: readonly Path[], system: readonly SqlContract[] | "fhir" = []) {
    const contracts = system === "fhir" ? [] : system;
    this.#isFhir = system === "fhir";
    this.#fromPath = contracts.flatMap((contract) =>
      sourcesOf(contract)
        .filter(({ read: [scope] }) => scope === "params")
        .map(({ read: [, name], ...place }) => ({
          ...place,
          previous: contract.route[contract.route.indexOf(`:${name}`) - 1],
        })),
    );
    this.#redact = [...redact];
    this.#contracts = contracts;
    const derived = contracts.flatMap(sourcesOf).flatMap(({ table, column, read }) => {
      const [scope = "", ...path] = read;
      const inner = redact.filter((hidden) => covers([read], hidden)).map((hidden) => hidden.slice(read.length));
      return (this.#hides(scope, path) ? [[]] : inner).map((rest) => [...table.split("."), column, ...rest]);
    });
    this.#redact.push(...derived);
  }

  /** A request's path, without its hidden steps and its matrix parameters. */
  path(given: string): ShownPath {
    const hidden = this.hiddenSteps(stepsOf(given).map((step) => unescape(step)));
    const secrets: string[] = [];
    let at = 0;
    const text = given.replace(/[^/]+/g, (step) => {
      const [bare, parameters] = splitStep(step);
      const isHidden = hidden[at++];
      secrets.push(...(isHidden ? [bare] : []), ...parameters);
      return isHidden ? REDACTED : bare;
    });
    return { text, secrets: secrets.flatMap((secret) => [secret, unescape(secret)]) };
  }

  /** Whether each step could be a credential, or is a parameter of its route that is hidden or fills a hidden column. */
  hiddenSteps(steps: readonly string[]): boolean[] {
    const bare = steps.map((step) => splitStep(step)[0]);
    const contracts = this.#contracts.filter((contract) => isOnRoute(bare, contract));
    return bare.map((step, at) => {
      if (contracts.some((contract) => this.#hidesStep(contract, at))) return true;
      const previous = bare[at - 1] ?? "";
      // A FHIR server's ids may look random, and grant nothing.
      const isId = this.#isFhir && (RESOURCE_TYPE.test(previous) || previous === "_history") && FHIR_ID.test(step);
      return !isId && !contracts.some(({ route }) => route[at] === step) && isSecretStep(step, previous);
    });
  }

  /** The same record or change, marked so that no reason names it by a hidden key. */
  guarded<One extends Identified>(one: One): One {
    return one.identity?.some((column) => this.#hides(one.table, [column])) ? { ...one, isRedacted: true } : one;
  }

  difference(record: Identified, stored: JsonObject, { kind, path, sent = [] }: Difference): string {
    const place = `\`${path.join(".")}\` of ${nameOf(record)}`;
    if (kind === "moved") return `side write: ${place} changed too`;
    if (kind === "added") return `${place} has a value that the closed contract does not name`;
    const show = (values: Field["values"]): string => this.#show(record.table, path, values);
    return `wrong value: ${place} was sent as ${show(sent)} and is stored as ${show(fieldValues(stored, path))}`;
  }

  comparisons({ table, key, values, typed }: Expected, stored: JsonObject | undefined): Comparison[] {
    return [...key, ...values].map((field) => ({
      table,
      field: field.path.join("."),
      sent: this.#show(table, field.path, field.values),
      stored: stored ? this.#show(table, field.path, fieldValues(stored, field.path)) : null,
      equal: stored !== undefined && holds(stored, field, typed),
    }));
  }

  #show(table: string, path: Path, values: Field["values"]): string {
    if (values.length === 0) return "nothing";
    if (this.#hides(table, path) || values.some((value) => this.#isSecretFromPath(table, path, value))) return REDACTED;
    const text = values.map((value) => JSON.stringify(this.#masked(table, path, value))).join(", ");
    const safe = withoutCredentials(text.slice(0, VALUE_LENGTH * 8));
    return clipped(safe, VALUE_LENGTH);
  }

  /** What is stored is judged too: a wrong token there is still somebody's token. */
  #isSecretFromPath(table: string, [column]: Path, value: Json): boolean {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return this.#fromPath.some(
      (from) =>
        from.table === table &&
        from.column === column &&
        (isSecretStep(text, from.previous) || splitStep(text)[1].length > 0),
    );
  }

  #hidesStep(contract: SqlContract, at: number): boolean {
    const [, name] = /^:(.*)/.exec(contract.route[at] ?? "") ?? [];
    if (name === undefined) return false;
    const filled = sourcesOf(contract).filter(({ read }) => covers([read], ["params", name]));
    return this.#hides("params", [name]) || filled.some(({ table, column }) => this.#hides(table, [column]));
  }

  #masked(table: string, path: Path, given: Json): Json {
    const value = typeof given === "string" ? (structureOf(given) ?? given) : given;
    const hidden = leavesOf(value).filter((leaf) => this.#hides(table, [...path, ...leaf.path]));
    if (hidden.length === 0) return given;
    // Masking is by copy, so a value with very many hidden parts is hidden whole.
    if (hidden.length > VALUE_LENGTH) return REDACTED;
    return hidden.reduce((kept, leaf) => changeAt(kept, leaf.path, () => REDACTED), value);
  }

  /** List positions are passed over, so that `name.family` hides what `name.*.family` does. */
  #hides(table: string, path: Path): boolean {
    const bare = (steps: Path): Path => steps.filter((step) => !/^(\d+|\*)$/.test(step));
    const patterns = this.#redact.map(bare);
    return (
      path.some((step) => SECRET_NAME.test(step)) ||
      [path, [...table.split("."), ...path]].some((p) => covers(patterns, bare(p)))
    );
  }
}
