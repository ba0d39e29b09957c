// An invented shop. Each customer has three orders in a row, and all that is really done is added to journal.jsonl.
import { appendFile } from "node:fs/promises";
import { ToolRefusal } from "shadowgate";

const JOURNAL = new URL("journal.jsonl", import.meta.url);
const GOODS = [
  { item: "teapot", total: 40 },
  { item: "lamp", total: 90 },
  { item: "mirror", total: 120 },
];

export function lookupOrder({ order_id }) {
  if (!/^A[1-9]\d*$/.test(order_id)) throw new ToolRefusal(`There is no order ${order_id}.`);
  const number = Number(order_id.slice(1));
  const customer = `customer${Math.ceil(number / GOODS.length)}@example.com`;
  return { order_id, customer, ...GOODS[(number - 1) % GOODS.length], age_days: number % 7 === 0 ? 45 : 5 };
}

export function issueRefund({ order_id }) {
  return enter({ status: "refunded", order_id, amount: lookupOrder({ order_id }).total });
}

export function reply({ to, message }) {
  return enter({ status: "sent", to, message });
}

async function enter(entry) {
  await appendFile(JOURNAL, `${JSON.stringify(entry)}\n`);
  return { status: entry.status };
}
