import * as z from "zod";
import { compileExpression, type Expression } from "../base/expression/expression.ts";
import { type Path, parsePath } from "../base/path.ts";
import { suggest } from "../base/suggest.ts";
import {
  CHANGE_KINDS,
  type ChangeKind,
  type FhirContract,
  ignoring,
  type RowContract,
  type SqlContract,
} from "../findings/intent/contracts.ts";
import { optional, section, text, texts } from "./fields.ts";
import type { Place } from "./place.ts";

/** By column, a CEL expression over `params`, `query` and `body`, or a constant. */
type Columns = Readonly<Record<string, string | number | boolean | null>>;

interface RowInput {
  readonly table?: string;
  readonly change?: ChangeKind;
  readonly key?: Columns;
  readonly values?: Columns;
}

/** With `mode: sql` a contract has `write`; with `mode: fhir`, `resource`. */
export interface ContractInput extends RowInput {
  readonly write?: string;
  readonly also?: readonly RowInput[];
  readonly resource?: string;
  readonly identity?: readonly string[];
  readonly fields?: readonly string[];
  readonly unchecked?: readonly string[];
  readonly closed?: boolean;
}

const VARIABLES = ["params", "query", "body"];
const SQL_KEYS = ["write", "table", "change", "key", "values", "also"] as const;
const FHIR_KEYS = ["resource", "identity", "fields"] as const;

const columns = z.record(z.string(), z.union([text, z.number(), z.boolean(), z.null()], { error: "a CEL expression" }));

const row = {
  table: optional(text, "SQL: the table that changes."),
  change: optional(z.enum(CHANGE_KINDS), "SQL: what happens to the row. In `also`, the default is upsert."),
  key: optional(columns, "SQL: by column, the CEL expression that says which row."),
  values: optional(columns, "SQL: by column, the CEL expression that says what it must hold."),
};

export const contractSchema = section<ContractInput>({
  write: optional(text, "SQL: a method and a route, such as POST /orders/:order/refunds."),
  ...row,
  also: optional(z.array(section<RowInput>(row)), "SQL: the other rows that the write must leave as stated."),
  resource: optional(text, "FHIR: the resource type."),
  identity: optional(texts, "FHIR: the paths that say which record it is."),
  fields: optional(texts, "FHIR: the paths that must be stored as sent."),
  unchecked: optional(texts, "Paths in the request's body, or with SQL its query, that need not be checked."),
  closed: optional(z.boolean(), "true forbids values that the contract does not name."),
});

export function compileSqlContracts(
  inputs: readonly ContractInput[],
  ignore: readonly string[],
  place: Place,
): SqlContract[] {
  const routes = new Set<string>();
  return inputs.map((input, index) => {
    const here = place.at(index);
    checkKeys(input, ["write", "table", "change", "key"], FHIR_KEYS, here);
    const [, method = "", path = ""] = /^([A-Za-z]+)\s+(\/[^\s?{}*]*)$/.exec(input.write?.trim() ?? "") ?? [];
    if (input.write !== undefined && (!method || /^(GET|HEAD|OPTIONS)$/i.test(method))) {
      here
        .at("write")
        .report(
          `\`${input.write}\` is not a writing method and a route`,
          "write it as in `POST /orders/:order/refunds`",
        );
    }
    const route = path.split("/").filter((step) => step !== "");
    const shape = `${method.toUpperCase()} ${route.map((step) => (step.startsWith(":") ? ":" : step)).join("/")}`;
    if (method && routes.has(shape))
      here.at("write").report("an earlier contract has this route", "list further rows under `also`");
    routes.add(shape);
    const params = route.flatMap((step) => (step.startsWith(":") ? step.slice(1) : []));
    const also = (input.also ?? []).map((other, at) => {
      checkKeys(other, ["table", "key"], [], here.at("also", at));
      return compileRow(other, params, ignore, here.at("also", at));
    });
    const unchecked = (input.unchecked ?? []).map((given, at) => requestPath(given, here.at("unchecked", at)));
    const main = compileRow(input, params, ignore, here);
    return { ...main, method: method.toUpperCase(), route, also, unchecked, closed: input.closed ?? false };
  });
}

function requestPath(given: string, place: Place): Path {
  const path = parsePath(given);
  if (path[0] !== "body" && path[0] !== "query") {
    place.report(`\`${given}\` is not a path in the body or the query`, `did you mean \`body.${given}\`?`);
  }
  return path;
}

function compileRow(input: RowInput, params: readonly string[], ignore: readonly string[], place: Place): RowContract {
  const { table = "", change = "upsert", key, values = {} } = input;
  const ignores = ignoring(ignore);
  if (ignores(table)) place.at("table").report(`\`${table}\` is under \`ignore\`, so it could never be checked`);
  if (key && Object.keys(key).length === 0) place.at("key").report("`key` names no column", "say which row is meant");
  if (change === "delete" && Object.keys(values).length > 0)
    place.at("values").reportKey("a deleted row has no `values`");
  const compile = (part: "key" | "values", given: Columns = {}): Map<string, Expression> =>
    new Map(
      Object.entries(given).flatMap(([column, source]) => {
        const here = place.at(part, column);
        if (ignores(`${table}.${column}`))
          here.reportKey(`\`${table}.${column}\` is under \`ignore\`, so it could never be checked`);
        const expression = here.attempt(() => compileExpression(String(source), VARIABLES));
        for (const [name, param] of expression?.reads ?? []) {
          if (name !== "params" || param === undefined || params.includes(param)) continue;
          here.report(`the route has no \`:${param}\``, suggest(param, params));
        }
        return expression ? [[column, expression] as const] : [];
      }),
    );
  return { table, change, key: compile("key", key), values: compile("values", values) };
}

export function compileFhirContracts(
  inputs: readonly ContractInput[],
  ignore: readonly string[],
  place: Place,
): FhirContract[] {
  const ignores = ignoring(ignore);
  return inputs.map((input, index) => {
    const here = place.at(index);
    const { resource = "", identity = [], fields = [], unchecked = [], closed = false } = input;
    checkKeys(input, ["resource"], SQL_KEYS, here);
    if (input.resource !== undefined && !/^[A-Z][A-Za-z]+$/.test(resource)) {
      here.at("resource").report(`\`${resource}\` is not a resource type`, "write it as in `Patient`");
    } else if (inputs.findIndex((other) => other.resource === resource) < index) {
      here.at("resource").report(`an earlier contract covers \`${resource}\``, "give each type one contract");
    }
    // The type, or `body`, is often written before a path.
    const paths = (given: readonly string[]): Path[] =>
      given
        .map(parsePath)
        .map((path) => (path.length > 1 && [resource, "body"].includes(path[0] ?? "") ? path.slice(1) : path));
    const hidden = [resource, ...paths([...identity, ...fields]).map(([name]) => `${resource}.${name}`)].find(ignores);
    if (hidden) here.report(`\`${hidden}\` is under \`ignore\`, so it could never be checked`);
    return { resource, identity: paths(identity), fields: paths(fields), unchecked: paths(unchecked), closed };
  });
}

function checkKeys(
  input: ContractInput,
  needed: readonly (keyof ContractInput)[],
  foreign: readonly (keyof ContractInput)[],
  place: Place,
): void {
  const missing = needed.filter((key) => input[key] === undefined);
  if (missing.length > 0) place.report(`this needs ${missing.map((key) => `\`${key}\``).join(" and ")}`);
  for (const key of foreign) {
    if (input[key] !== undefined) place.at(key).reportKey(`\`${key}\` belongs to a contract of the other \`mode\``);
  }
}
