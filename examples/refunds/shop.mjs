// An invented shop. Its orders are in orders.jsonl, and all that is really done to it is added to journal.jsonl.
import { appendFile, readFile } from "node:fs/promises";
import { ToolRefusal } from "shadowgate";

const ORDERS = new URL("orders.jsonl", import.meta.url);
const JOURNAL = new URL("journal.jsonl", import.meta.url);

export async function lookupOrder({ order_id }) {
  const lines = (await readFile(ORDERS, "utf8")).trim().split("\n");
  const order = lines.map((line) => JSON.parse(line)).find((each) => each.order_id === order_id);
  if (!order) throw new ToolRefusal(`There is no order ${order_id}.`);
  return order;
}

export async function issueRefund({ order_id, amount }, { idempotencyKey }) {
  const { total } = await lookupOrder({ order_id });
  // A ToolRefusal tells the gate that nothing was paid. After any other error, it assumes that something may have been.
  if (amount > total) throw new ToolRefusal("A refund cannot be more than the order's total.");
  return enter({ status: "refunded", order_id, amount, key: idempotencyKey });
}

export function reverseRefund({ order_id, amount }, _result, { idempotencyKey }) {
  return enter({ status: "reversed", order_id, amount, key: idempotencyKey });
}

export function denyRequest({ order_id, reason }) {
  return enter({ status: "denied", order_id, reason });
}

export function escalate({ order_id, reason }) {
  return enter({ status: "escalated", order_id, reason });
}

async function enter(entry) {
  await appendFile(JOURNAL, `${JSON.stringify(entry)}\n`);
  return { status: entry.status };
}
