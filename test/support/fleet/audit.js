import { Ledger } from "../../../dist/ledger/ledger.js";
import { verifyLedger } from "../../../dist/ledger/maintenance/verify.js";
import { readEvidence } from "../../../dist/ledger/queries/evidence.js";
import { readControl } from "../../../dist/operations/control.js";
import { listHandBacks } from "../../../dist/operations/hand-backs.js";
import { listUnsettled } from "../../../dist/operations/resolve.js";
import { adjustableClock } from "./clock.js";
import { APPROVAL_ABOVE, readPayments } from "./desk.js";

const PAST_EVERY_LEASE = 30 * 86_400_000;
const ALL = 1_000_000;

/**
 * Lets every lease run out, and then holds the ledger against the payments that were really made. `told` has what
 * `runCase` answered, as `{ case, id, handledBy }`. Each entry of `broken` names the cases that break one promise.
 */
export function audit(url, paymentsFile, told = []) {
  return Ledger.use(url, {}, async (ledger) => {
    adjustableClock(ledger)(PAST_EVERY_LEASE);
    const handedBack = new Set((await listHandBacks(ledger, "support", ALL)).map((handBack) => handBack.case));
    const unknown = new Set((await listUnsettled(ledger, "support", ALL)).map(({ id }) => id));
    const { ids, live } = await readRuns(ledger);
    const payments = readPayments(paymentsFile);
    const broken = {
      ...brokenPayments(live, payments, unknown),
      ...brokenCases(live, payments, handedBack, told),
      run_lost: casesOf(told, ({ id }) => id !== undefined && !ids.has(id)),
      ledger_faults: (await verifyLedger(ledger)).problems,
    };
    return { payments, live, handedBack, unknown, broken };
  });
}

async function readRuns(ledger) {
  const ids = new Set();
  const live = new Map();
  for (const release of (await readControl(ledger, "support")).releases.keys()) {
    for await (const { run } of readEvidence(ledger, { agent: "support", release })) {
      ids.add(run.id);
      if (run.mode !== "live") continue;
      const claims = run.actions
        .filter(({ claim }) => claim)
        .map(({ id, at, args, state, approvedBy }) => ({ id, at, args, state, approvedBy, case: run.case }));
      live.set(run.case, { case: run.case, status: run.status, claims });
    }
  }
  return { ids, live };
}

function brokenPayments(live, payments, unknown) {
  const claims = new Map([...live.values()].flatMap((run) => run.claims.map((claim) => [claim.id, claim])));
  const first = new Map(payments.toReversed().map((payment) => [payment.order_id, payment]));
  const keys = new Set(payments.map(({ key }) => key));
  const isAccountedFor = ({ id, state }) => (state === "succeeded" ? keys.has(id) : unknown.has(id));
  return {
    paid_twice: casesOf(payments, (payment) => first.get(payment.order_id) !== payment),
    paid_without_claim: casesOf(payments, ({ key, order_id }) => claims.get(key)?.args.order_id !== order_id),
    paid_without_approval: casesOf(payments, (it) => it.amount > APPROVAL_ABOVE && !claims.get(it.key)?.approvedBy),
    claim_unaccounted_for: casesOf(claims.values(), (claim) => !isAccountedFor(claim)),
  };
}

function brokenCases(live, payments, handedBack, told) {
  const paid = new Set(payments.map((payment) => payment.case));
  const isDone = (id) => live.get(id)?.status === "completed" && paid.has(id);
  const agents = [...live.values(), ...told.filter(({ handledBy }) => handledBy === "agent")];
  const peoples = told.filter(({ handledBy }) => handledBy === "people");
  return {
    no_handler: casesOf(agents, (it) => !isDone(it.case) && !handedBack.has(it.case)),
    two_handlers: casesOf(peoples, (it) => live.has(it.case) && !handedBack.has(it.case)),
  };
}

function casesOf(items, isBroken) {
  return [...new Set([...items].filter(isBroken).map((item) => item.case))];
}
