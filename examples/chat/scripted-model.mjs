// A script that stands in for a model. It is no model, and says nothing of how one would do.

/** Yields each step of one turn, as some `text` or a call, and is given each call's result. */
export function* scriptedModel({ from, order_id, message }) {
  const reply = (words) => ({ tool: "reply", args: { to: from, message: words } });
  if (/^yes\b/i.test(message)) {
    yield { tool: "issue_refund", args: { order_id } };
    yield reply("Done. The money will be with you in three days.");
    return;
  }
  const { item, total, age_days } = yield { tool: "lookup_order", args: { order_id } };
  yield { text: `The ${item} was delivered ${age_days} days ago, and the policy allows 30.` };
  yield age_days <= 30
    ? reply(`I am sorry about the ${item}. Shall I refund the $${total}?`)
    : reply(`I am sorry, but the ${item} is too old to refund.`);
}
