import { join } from "node:path";
import { expect, test } from "vitest";
import { audit } from "../support/fleet/audit.js";
import { recordPayment } from "../support/fleet/desk.js";
import { scratch } from "../support/scratch.ts";
import { goLive } from "./support.ts";

test("the audit that the other tests rely on sees each planted fault", async () => {
  const dir = scratch();
  const [url, payments] = [join(dir, "ledger.db"), join(dir, "payments.jsonl")];
  const { agent } = await goLive(url);
  const refund = agent.tool("issue_refund", (args: object) => args);
  await agent.runCase({ id: "never paid" }, () => refund({ order_id: "A1", amount: 40 }));
  for (const id of ["first", "second"]) recordPayment(payments, { case: id, key: id, order_id: "A2", amount: 400 });
  const told = [
    { case: "never paid", handledBy: "people" },
    { case: "forgotten", id: "no such run" },
  ];

  expect((await audit(url, payments, told)).broken).toEqual({
    paid_twice: ["second"],
    paid_without_claim: ["first", "second"],
    paid_without_approval: ["first", "second"],
    claim_unaccounted_for: ["never paid"],
    no_handler: ["never paid"],
    two_handlers: ["never paid"],
    run_lost: ["forgotten"],
    ledger_faults: [],
  });
});
