import { canonical } from "../../base/digest.ts";
import type { Expression } from "../../base/expression/expression.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import { type Path, valuesAt } from "../../base/path.ts";
import { listed, uncheckedDoubts } from "../wording/phrases.ts";
import { isOnRoute, type RowContract, type SqlContract } from "./contracts.ts";
import { type Expectation, type ExpectedField, type Intent, unreadable } from "./intent.ts";
import { scopeOf, uncheckedIn, type WriteRequest } from "./request.ts";

/** What the first contract whose route matches makes of a request. */
export function sqlIntent(request: WriteRequest, contracts: readonly SqlContract[]): Intent {
  const contract = contracts.find((one) => one.method === request.method && isOnRoute(request.segments, one));
  if (!contract) return unreadable("no contract covers this route");
  const scope = scopeOf(request, contract.route);
  const rows = [contract, ...contract.also];
  const expressions = rows.flatMap(({ key, values }) => [...key.values(), ...values.values()]);

  // The evaluator's own message may quote a value, so only the expression is named.
  const failing = expressions.filter((expression) => expression.evaluate(scope).error !== undefined);
  if (failing.length > 0) {
    return unreadable(
      `the request does not fit its contract: ${listed(failing.map(({ source }) => source))} gives no value`,
    );
  }
  const checked = expressions.flatMap((expression) => pathsChecked(expression, scope));
  return {
    expected: rows.map((row) => ({
      ...expectedOf(row, scope),
      secondary: row !== contract,
      closed: row === contract && contract.closed,
    })),
    doubts: uncheckedDoubts(uncheckedIn(request, [...checked, ...contract.unchecked])),
    mayChangeMore: false,
  };
}

/** A list or object is checked only by a result that holds all of it, which `size(body.items)` does not. */
function pathsChecked(expression: Expression, scope: JsonObject): Path[] {
  const result = canonical(expression.evaluate(scope).value ?? null);
  const isChecked = (value: Json): boolean =>
    value === null || typeof value !== "object" || Object.keys(value).length === 0 || result.includes(canonical(value));
  return expression.reads.filter((path) => valuesAt(scope, path).every(isChecked));
}

function expectedOf({ table, change, key, values }: RowContract, scope: JsonObject): Omit<Expectation, "closed"> {
  const fields = (columns: ReadonlyMap<string, Expression>): ExpectedField[] =>
    [...columns].map(([column, expression]) => ({
      path: [column],
      values: [expression.evaluate(scope).value ?? null],
    }));
  return { table, change, key: fields(key), values: fields(values), keepsOthers: true };
}
