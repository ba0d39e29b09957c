// Invented chats, and what an invented support team did in each.
import { lookupOrder } from "./shop.mjs";

export function chatOf(number) {
  const { order_id, customer, item, total, age_days } = lookupOrder({ order_id: `A${number}` });
  const complaint = `My ${item} arrived cracked. Can I have my money back?`;
  const reply = (message) => ({ tool: "reply", args: { to: customer, message } });
  const refunded = {
    said: [complaint, "Yes, please."],
    decision: [
      reply(`Oh no! Would you like your $${total} back?`),
      { tool: "issue_refund", args: { order_id } },
      reply("Done! Your refund takes three days."),
    ],
  };
  const declined = { said: [complaint], decision: [reply("Sorry, we only refund within 30 days.")] };
  return { id: `chat-${number}`, customer, order_id, ...(age_days <= 30 ? refunded : declined) };
}
