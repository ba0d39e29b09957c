// The agent that a fleet runs. Its model is scripted: it looks an order up, and refunds it.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";

export const APPROVAL_ABOVE = 300;

/** The agent's config. `settings` add to it, such as `tripwires`. */
export function supportConfig(settings = {}) {
  return {
    tools: {
      lookup_order: { effect: "read" },
      issue_refund: {
        args: { order_id: "string", amount: "number" },
        approve: `args.amount > ${APPROVAL_ABOVE}`,
        target: ["order_id"],
        once_per: "target",
        exposure: "args.amount",
      },
    },
    live_tools: ["issue_refund"],
    ...settings,
  };
}

/**
 * Gives a function that handles one ticket. A payment is a line added to the file `payments`, and nothing there stops
 * a second one: only the gate does. A ticket with `payAt` pays through that service. `reach` is awaited on each side of the payment.
 */
export function openDesk(agent, payments, reach) {
  const lookUp = agent.tool("lookup_order", ({ order_id }) => ({ order_id }));
  return ({ id, order = id, amount = 40, payAt }) => {
    const refund = agent.tool("issue_refund", async (args, { idempotencyKey: key }) => {
      await reach("before paying");
      if (payAt) await payOverHttp(payAt, key, args);
      else recordPayment(payments, { case: id, key, ...args });
      await nextTick();
      await reach("after paying");
      return { refund: key };
    });
    return agent.runCase({ id }, async () => {
      await lookUp({ order_id: order });
      return refund({ order_id: order, amount });
    });
  };
}

async function payOverHttp(service, key, { order_id, amount }) {
  const response = await fetch(`${service}/orders/${order_id}/refunds`, {
    method: "POST",
    headers: { "content-type": "application/json", "idempotency-key": key },
    body: JSON.stringify({ amount }),
  });
  if (!response.ok) throw new Error(`the payment service answered ${response.status}`);
  await response.text();
}

export function recordPayment(file, payment) {
  appendFileSync(file, `${JSON.stringify(payment)}\n`);
}

export function readPayments(file) {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}
