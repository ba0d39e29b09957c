import { unescape } from "node:querystring";
import type { Json, JsonObject } from "../../base/json.ts";
import { changeAt, type Path } from "../../base/path.ts";
import { REDACTED, withoutCredentials } from "../../base/redact.ts";
import { clipped } from "../../base/text.ts";
import { covers, leavesOf } from "../compare/leaves.ts";
import { hasField, type RecordDifference } from "../compare/records.ts";
import { structureOf } from "../compare/values.ts";
import { isOnRoute, type SqlContract } from "../intent/contracts.ts";
import { type Expectation, type ExpectedField, fieldValues } from "../intent/intent.ts";
import { SECRET_NAME, segmentsOf } from "../intent/request.ts";
import type { RecordRef } from "../records.ts";
import { isSecretSegment, splitSegment } from "./path-secrets.ts";
import { nameOf } from "./phrases.ts";

const VALUE_LENGTH = 300;
const RESOURCE_TYPE = /^[A-Z][A-Za-z]+$/;
const FHIR_ID = /^[A-Za-z\d.-]{1,64}$/;
/** One field as it was sent and as it is stored. Values are JSON text, cut short and redacted. */
export interface FieldComparison {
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

/** Each part of a request that a contract reads, and the column that it goes into. */
function sourcesOf(contract: SqlContract): { table: string; column: string; read: Path }[] {
  return [contract, ...contract.also].flatMap(({ table, key, values }) =>
    [...key, ...values].flatMap(([column, { reads }]) => reads.map((read) => ({ table, column, read }))),
  );
}

/**
 * Formats sent and stored values for reasons and reports. Every such value goes through here, so none escapes
 * redaction.
 */
export class SafeFormatter {
  readonly #redact: Path[];
  readonly #contracts: readonly SqlContract[];
  readonly #isFhir: boolean;
  /** Each column that a contract fills from a segment of the path, with the segment before that one. */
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

  /** A request's path, without its hidden segments and its matrix parameters. */
  path(given: string): ShownPath {
    const hidden = this.hiddenSegments(segmentsOf(given).map((segment) => unescape(segment)));
    const secrets: string[] = [];
    let at = 0;
    const text = given.replace(/[^/]+/g, (segment) => {
      const [bare, parameters] = splitSegment(segment);
      const isHidden = hidden[at++];
      secrets.push(...(isHidden ? [bare] : []), ...parameters);
      return isHidden ? REDACTED : bare;
    });
    return { text, secrets: secrets.flatMap((secret) => [secret, unescape(secret)]) };
  }

  /**
   * Whether each segment could be a credential, or is a parameter of its route that is hidden or fills a hidden column.
   */
  hiddenSegments(segments: readonly string[]): boolean[] {
    const bare = segments.map((segment) => splitSegment(segment)[0]);
    const contracts = this.#contracts.filter((contract) => isOnRoute(bare, contract));
    return bare.map((segment, at) => {
      if (contracts.some((contract) => this.#hidesSegment(contract, at))) return true;
      const previous = bare[at - 1] ?? "";
      // A FHIR server's ids may look random, and grant nothing.
      const isId = this.#isFhir && (RESOURCE_TYPE.test(previous) || previous === "_history") && FHIR_ID.test(segment);
      return !isId && !contracts.some(({ route }) => route[at] === segment) && isSecretSegment(segment, previous);
    });
  }

  /** The same record or change, marked so that no reason names it by a hidden key. */
  withKeyHidden<One extends RecordRef>(one: One): One {
    return one.identity?.some((column) => this.#hides(one.table, [column])) ? { ...one, isRedacted: true } : one;
  }

  difference(record: RecordRef, stored: JsonObject, { kind, path, sent = [] }: RecordDifference): string {
    const place = `\`${path.join(".")}\` of ${nameOf(record)}`;
    if (kind === "moved") return `side write: ${place} changed too`;
    if (kind === "added") return `${place} has a value that the closed contract does not name`;
    const show = (values: ExpectedField["values"]): string => this.#show(record.table, path, values);
    return `wrong value: ${place} was sent as ${show(sent)} and is stored as ${show(fieldValues(stored, path))}`;
  }

  comparisons({ table, key, values, typed }: Expectation, stored: JsonObject | undefined): FieldComparison[] {
    return [...key, ...values].map((field) => ({
      table,
      field: field.path.join("."),
      sent: this.#show(table, field.path, field.values),
      stored: stored ? this.#show(table, field.path, fieldValues(stored, field.path)) : null,
      equal: stored !== undefined && hasField(stored, field, typed),
    }));
  }

  #show(table: string, path: Path, values: ExpectedField["values"]): string {
    if (values.length === 0) return "nothing";
    if (this.#hides(table, path) || values.some((value) => this.#isSecretFromPath(table, path, value))) return REDACTED;
    const text = values.map((value) => JSON.stringify(this.#masked(table, path, value))).join(", ");
    const safe = withoutCredentials(text.slice(0, VALUE_LENGTH * 8));
    return clipped(safe, VALUE_LENGTH);
  }

  /** Applies to stored values as well as sent ones: a wrongly stored token is still a secret. */
  #isSecretFromPath(table: string, [column]: Path, value: Json): boolean {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return this.#fromPath.some(
      (from) =>
        from.table === table &&
        from.column === column &&
        (isSecretSegment(text, from.previous) || splitSegment(text)[1].length > 0),
    );
  }

  #hidesSegment(contract: SqlContract, at: number): boolean {
    const [, name] = /^:(.*)/.exec(contract.route[at] ?? "") ?? [];
    if (name === undefined) return false;
    const filled = sourcesOf(contract).filter(({ read }) => covers([read], ["params", name]));
    return this.#hides("params", [name]) || filled.some(({ table, column }) => this.#hides(table, [column]));
  }

  #masked(table: string, path: Path, given: Json): Json {
    const value = typeof given === "string" ? (structureOf(given) ?? given) : given;
    const hidden = leavesOf(value).filter((leaf) => this.#hides(table, [...path, ...leaf.path]));
    if (hidden.length === 0) return given;
    // Each masked part copies the value, so a value with very many of them is hidden whole.
    if (hidden.length > VALUE_LENGTH) return REDACTED;
    return hidden.reduce((kept, leaf) => changeAt(kept, leaf.path, () => REDACTED), value);
  }

  /** List positions are passed over, so that `name.family` hides what `name.*.family` does. */
  #hides(table: string, path: Path): boolean {
    const bare = (segments: Path): Path => segments.filter((segment) => !/^(\d+|\*)$/.test(segment));
    const patterns = this.#redact.map(bare);
    return (
      path.some((segment) => SECRET_NAME.test(segment)) ||
      [path, [...table.split("."), ...path]].some((p) => covers(patterns, bare(p)))
    );
  }
}
