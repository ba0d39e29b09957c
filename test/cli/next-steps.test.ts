import { expect, it } from "vitest";
import { kill } from "../../src/operations/kill.ts";
import { A17, ANN, BIG, failure, liveSupport, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { shadowgate } from "../support/cli.ts";
import { openSupport } from "../support/gate.ts";
import { scratch } from "../support/scratch.ts";

/** Runs commands in a folder whose config has these agents. */
function commandsOn(ledger: string, agents: object, files = {}) {
  const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ ledger, agents }), ...files });
  return (line: string) => shadowgate(line.split(" "), { cwd });
}

it.for([
  ["import decisions.csv", "help: see `shadowgate import --help`"],
  ["owner add ann.key.pub", "help: see `shadowgate owner add --help`"],
  ["promote --signing-key ann.key", "ann.key  there is no such key file\nhelp: `shadowgate keygen"],
  ["kill", "name it with --ledger"],
  ["undo agent.mjs --tool issue_refund", "give --since"],
])("`%s` in an empty folder says what to do next", async ([line, message]) => {
  expect(await shadowgate(line.split(" "), { cwd: scratch() })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

it("a config that names the agent otherwise than its code does is pointed out", async () => {
  const { url } = await openSupport(SUPPORT);
  expect((await commandsOn(url, { "my-agent": {} })("check")).stderr).toContain("but has seen `support`");
  expect((await commandsOn(url, { support: SUPPORT, billing: {} })("status --agent billing")).stderr).toBe("");
});

it.for([undefined, "count"])("a ruling in shadow says if it changes nothing (rulings: %s)", async (rulings) => {
  const support = { ...SUPPORT, criteria: { shadow: { cases: 1, rulings } } };
  const { agent, url } = await openSupport(support);
  await agent.runCase({ id: "T-1" }, () => toolsOf(agent).refund(A17));
  await agent.recordDecision("T-1", []);
  const run = commandsOn(url, { support });
  expect((await run("check")).stdout).toContain("shadowgate review");
  const stands = (await run("review T-1 --ruling agent_right")).stdout.includes("outcome stands");
  expect([stands, (await run("check")).code]).toEqual(rulings ? [false, 0] : [true, 1]);
});

it("whatever waits for a person in a canary names the command that deals with it", async () => {
  const criteria = { canary: { reviewed: 1 } };
  const { agent, ledger, refund, url } = await liveSupport(undefined, { criteria });
  await agent.runCase({ id: "T-1" }, () => refund(BIG));
  const timeOut = agent.tool("tip", () => Promise.reject(new Error("timeout")));
  await failure(agent.runCase({ id: "T-2" }, () => timeOut(A17)));
  await kill(ledger, "support", ANN);
  const run = commandsOn(url, { support: { ...SUPPORT, criteria } });
  const nextSteps = {
    check: "review --sample",
    review: "--sample",
    approvals: "approve ID",
    handbacks: "--ack ID",
    resolve: "resolve ID --as",
    status: "shadowgate resume",
  };
  for (const [command, next] of Object.entries(nextSteps)) expect((await run(command)).stdout).toContain(next);
  expect((await run("actions --tool issuerefund")).stderr).toContain("did you mean `issue_refund`?");
});

it("undo takes one case with no --since, and ends though the agent's module logs and keeps a connection", async () => {
  const { agent, refund, url } = await liveSupport();
  for (const id of ["T-1", "T-2"]) await agent.runCase({ id }, () => refund(A17));
  const module = `
    setInterval(() => {}, 1000);
    export default (agent) => agent.tool("issue_refund", () => {}, { undo: () => console.log("reversed") });`;
  const run = commandsOn(url, { support: SUPPORT }, { "agent.mjs": module });
  const undone = await run("undo agent.mjs --case T-1 --yes --json");
  expect(undone.json()).toMatchObject({ undo: [{ case: "T-1" }], undone: [{ state: "succeeded" }] });
  expect(undone).toMatchObject({ code: 0, stderr: expect.stringContaining("reversed") });
});
