"""A refund agent for an invented shop. A fixed rule stands in for its model.

python3 agent.py CASE ORDER [AMOUNT_THAT_A_PERSON_REFUNDED]
"""

import json
import os
import sys

from gate import Agent, GateError

TOTALS = {"A17": 40, "A18": 25, "A19": 60, "A20": 450}
PROMPT = "Refund the order's total."


def lookup_order(args, _key):
    return {"total": TOTALS[args["order_id"]]}


def issue_refund(args, idempotency_key):
    with open("payments.jsonl", "a", encoding="utf-8") as payments:
        print(json.dumps({**args, "key": idempotency_key}), file=payments)
    return {"status": "refunded"}


def main(case, order_id, refunded=None):
    url = os.environ.get("SHADOWGATE_URL", "http://127.0.0.1:7420")
    support = Agent(url, os.environ["SHADOWGATE_TOKEN"], "support", release={"prompt": PROMPT})

    def work(run):
        order = run.call("lookup_order", lookup_order, {"order_id": order_id})
        run.call("issue_refund", issue_refund, {"order_id": order_id, "amount": order["total"]})

    run = support.run_case(case, work, input={"order_id": order_id})
    print(f"{case}: {run['mode']}, {run['status']}, handled by {run['handled_by']}")
    if refunded is not None:
        refund = {"tool": "issue_refund", "args": {"order_id": order_id, "amount": float(refunded)}}
        support.record_decision(case, [refund])


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except GateError as error:
        sys.exit(f"stopped: {error}")
