import { expect, it } from "vitest";
import { checkArgumentPaths } from "../../src/gate/schema/argument-paths.ts";
import { openDesk } from "./desk.ts";

const closed = (properties) => ({ type: "object", properties, additionalProperties: false });
const SCHEMA = closed({
  order_id: { type: "string" },
  amount: { type: ["number", "null"] },
  items: { type: "array", items: closed({ sku: { type: "string" } }) },
  payee: { anyOf: [closed({ iban: { type: "string" } }), closed({ card: { type: "string" } }), { type: "null" }] },
  notes: { type: "object", properties: {} },
  linked: { $ref: "#/$defs/linked" },
});

async function helpFor(settings) {
  const { agent } = await openDesk({ tools: { issue_refund: settings } });
  try {
    checkArgumentPaths(agent.tools.get("issue_refund"), SCHEMA);
    return "accepted";
  } catch ({ code, help }) {
    return `${code}: ${help}`;
  }
}

it.each([
  [{ target: ["orderId"] }, "order_id"],
  [{ target: ["items.*.skus"] }, "items.*.sku"],
  [{ target: ["items.sku"] }, "items.*.sku"],
  [{ target: ["payee.ibn"] }, "payee.iban"],
  [{ compare: { unordered: ["item"] } }, "items"],
  [{ compare: { ignore: ["note"] } }, "notes"],
  [{ exposure: "args.amout" }, "args.amount"],
  [{ approve: "args.amout > 300" }, "args.amount"],
])("refuses %j, and suggests %s", async (settings, meant) => {
  expect(await helpFor(settings)).toMatch(new RegExp(`^invalid_config: .*\`${meant.replace("*", "\\*")}\``));
});

it.each([
  { target: ["order_id", "items.*.sku", "items.0.sku", "payee.card"] },
  { target: ["notes.anything", "linked.id"] },
  { compare: { ignore: ["clerk_initials"] } },
  { approve: "has(args.rush) && args.rush" },
])("accepts %j", async (settings) => {
  expect(await helpFor(settings)).toBe("accepted");
});
