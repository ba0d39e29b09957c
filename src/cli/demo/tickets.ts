import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { DecidedAction } from "../../base/records.ts";

export interface NewTicket {
  readonly input: { readonly case: string; readonly order_id: string; readonly message: string };
  /** What the support team does with it, or would have. */
  readonly decision: readonly DecidedAction[];
}

const TICKETS = 100;

/** Each new ticket is one of these, in turn, with a slightly different total. */
const KINDS = [
  { item: "Teapot", total: 30, days: 3, message: "The spout was chipped.", tool: "issue_refund" },
  { item: "Doormat", total: 15, days: 44, message: "I never got round to using it.", tool: "deny_request" },
  { item: "Headphones", total: 80, days: 16, message: "The left side is silent.", tool: "issue_refund" },
  { item: "Sun hat", total: 12, days: 8, isFinal: true, message: "It does not suit me.", tool: "deny_request" },
  { item: "Bookcase", total: 320, days: 10, message: "Two shelves are missing.", tool: "issue_refund" },
  { item: "Toaster", total: 40, days: 71, message: "I was given a better one.", tool: "deny_request" },
  { item: "Sofa", total: 860, days: 5, message: "The fabric is torn.", tool: "escalate" },
];

/** Invents a hundred tickets, numbered on from `after`, and adds their orders to the shop. */
export function inventTickets(dir: string, after: number): NewTicket[] {
  const kinds = Array.from({ length: Math.ceil(TICKETS / KINDS.length) }, () => KINDS).flat();
  return kinds.slice(0, TICKETS).map(({ item, days, isFinal = false, message, tool, ...kind }, index) => {
    const number = after + index + 1;
    const [order_id, total] = [`B${number}`, kind.total + (number % 13)];
    const order = { order_id, item, total, days_since_delivery: days, final_sale: isFinal };
    appendFileSync(join(dir, "orders.jsonl"), `${JSON.stringify(order)}\n`);
    const args = { order_id, ...(tool === "issue_refund" && { amount: total }) };
    return { input: { case: `T-${number}`, order_id, message }, decision: [{ tool, args }] };
  });
}
