import { execFile } from "node:child_process";
import { chmodSync, cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { CLI, shadowgate } from "../support/cli.ts";
import { program } from "../support/needs.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { startServer } from "./support.ts";

describe.skipIf(!program("python3"))("the Python example", () => {
  it("goes from shadow to live as its README says, and acts on nothing once the server is gone", async () => {
    const cwd = scratch({ "bin/shadowgate": `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
    chmodSync(join(cwd, "bin/shadowgate"), 0o755);
    cpSync(join(ROOT, "examples/python"), cwd, { recursive: true });
    const server = await startServer(cwd);
    const [, operatorToken] = await server.printed(/#token=(\S+)/);
    const env = { ...process.env, PATH: `${cwd}/bin:${process.env.PATH}`, SHADOWGATE_URL: server.url };
    const sh = (script, more = {}) => promisify(execFile)("sh", ["-ec", script], { cwd, env: { ...env, ...more } });
    const file = join(cwd, "payments.jsonl");
    const paid = () => (existsSync(file) ? readFileSync(file, "utf8").match(/A\d+/g) : []);

    const [, script] = /```sh\n([^`]+)```/.exec(readFileSync(join(cwd, "README.md"), "utf8"))!;
    expect((await sh(script)).stdout.match(/^T-\d: .*/gm)).toEqual([
      "T-1: shadow, completed, handled by people",
      "T-2: shadow, completed, handled by people",
      "T-3: live, completed, handled by agent",
      "T-3: live, completed, handled by agent",
      "T-4: live, awaiting_approval, handled by agent",
    ]);
    expect(paid()).toEqual(["A19"]);

    const operator = server.as(operatorToken);
    const [request] = (await operator("GET inbox")).body.approvals;
    await operator(`POST actions/${request.id}/approve`);
    const made = await shadowgate(["token", "create", "second", "--role", "agent"], { cwd });
    const token = { SHADOWGATE_TOKEN: made.stdout.trim() };
    await sh("python3 agent.py T-4 A20", token);
    expect(paid()).toEqual(["A19", "A20"]);

    // The server goes between opening a live run and its write.
    const midway = `
import os, signal, agent, gate
support = gate.Agent(os.environ["SHADOWGATE_URL"], os.environ["SHADOWGATE_TOKEN"], "support", {"prompt": agent.PROMPT})
def work(run):
    print(run.mode)
    os.kill(${server.child.pid}, signal.SIGKILL)
    run.call("issue_refund", agent.issue_refund, {"order_id": "A17", "amount": 40})
support.run_case("T-5", work)`;
    const unreachable = { code: 1, stderr: expect.stringContaining("cannot be reached") };
    await expect(sh(`python3 -c '${midway}'`, token)).rejects.toMatchObject({ ...unreachable, stdout: "live\n" });
    await expect(sh("python3 agent.py T-6 A18", token)).rejects.toMatchObject(unreachable);
    expect(paid()).toEqual(["A19", "A20"]);
  });
});
