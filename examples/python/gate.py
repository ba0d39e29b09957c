"""A client for `shadowgate serve`, on the standard library alone.

It fails closed: a tool's body is entered only on the verdict `allowed`.
"""

import http.client
import json
import time
import urllib.error
import urllib.parse
import urllib.request

PAUSES = (0, 0.2, 1)  # seconds before each try
TIMEOUT = 30


class GateError(Exception):
    """The gate could not be reached, or gave an error in place of an answer."""


class Refused(Exception):
    """The gate blocked a call, or holds it for approval. The message is safe to show a model."""

    def __init__(self, tool, answer):
        waits = answer["verdict"] == "pending"
        super().__init__(f"The call to {tool} {'is waiting for approval' if waits else 'was refused'}.")
        self.answer = answer


class ToolRefusal(Exception):
    """Raise this from a tool to say that nothing was done. After any other error the action is `unknown`."""


class Agent:
    def __init__(self, url, token, name, release):
        self._url = f"{url.rstrip('/')}/v1/agents/{quote(name)}"
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._release = release

    def run_case(self, case, work, **options):
        """Calls `work(run)`, and gives the run's `mode`, `status` and `handled_by`."""
        run = Run(self, self.send("POST", "/runs", {"case": case, "release": self._release, **options}))
        try:
            work(run)
        except Refused as refusal:
            if refusal.answer["verdict"] != "pending":
                return run.finish(f"{refusal} ({refusal.answer['code']})")
        except Exception as error:
            run.finish(repr(error))
            raise
        return run.finish()

    def record_decision(self, case, actions):
        return self.send("PUT", f"/cases/{quote(case)}/decision", {"actions": actions})

    def send(self, method, path, body):
        """Any request can be sent again: the server takes a retry for the same call."""
        data = json.dumps(body, allow_nan=False).encode()
        for pause in PAUSES:
            time.sleep(pause)
            request = urllib.request.Request(self._url + path, data, self._headers, method=method)
            try:
                with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
                    return json.load(response)
            except urllib.error.HTTPError as error:
                problem = f"it answered {error.code} {error.read().decode(errors='replace')}"
                if error.code < 500:
                    break
            except (OSError, ValueError, http.client.HTTPException) as error:
                problem = f"it cannot be reached: {error}"
        raise GateError(f"no answer from the gate: {problem}")


class Run:
    def __init__(self, agent, opened):
        self.mode = opened["mode"]
        self.cost = None
        self._agent = agent
        self._path = f"/runs/{opened['id']}"
        self._attempt = opened["attempt"]
        self._lost_call = None

    def call(self, tool, body, args, call_id=None):
        """Takes one call through the gate, and runs `body(args, idempotency_key)` if it may."""
        call = {"tool": tool, "args": args, "call_id": call_id, "attempt": self._attempt}
        try:
            answer = self._agent.send("POST", f"{self._path}/actions", present(call))
        except GateError as error:
            # The agent may swallow this, but its run has not done its work.
            self._lost_call = str(error)
            raise
        if answer["verdict"] in ("simulated", "replayed"):
            return answer.get("result")
        if answer["verdict"] != "allowed":
            raise Refused(tool, answer)
        try:
            result = body(answer.get("args", args), answer["id"])
        except Exception as error:
            self._settle(answer["id"], state="failed" if isinstance(error, ToolRefusal) else "unknown", error=repr(error))
            raise
        self._settle(answer["id"], state="succeeded", result=result)
        return result

    def finish(self, error=None):
        usage = {"attempt": self._attempt, "cost": self.cost, "error": error or self._lost_call}
        return self._agent.send("POST", f"{self._path}/finish", present(usage))

    def _settle(self, action, **ending):
        try:
            # A result may hold dates or decimals, which are recorded as text.
            self._agent.send("POST", f"/actions/{action}/settle", json.loads(json.dumps(ending, default=str)))
        except (GateError, TypeError, ValueError):
            pass  # It has happened, so the agent gets its result. The claim stays open, and is listed as `unknown`.


def present(fields):
    return {name: value for name, value in fields.items() if value is not None}


def quote(text):
    return urllib.parse.quote(text, safe="")
