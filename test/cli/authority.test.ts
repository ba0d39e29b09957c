import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readControl } from "../../src/operations/control.ts";
import { assertGrantsSigned, assertLocksHold } from "../../src/testing.ts";
import { BIG, liveSupport, SUPPORT } from "../gate/live-support.ts";
import { shadowgate } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";

const configWith = (ledger: string, support: object = SUPPORT) => JSON.stringify({ ledger, agents: { support } });

it.for([
  ["a config that is not valid", (url) => [{ "shadowgate.yaml": configWith(url, { tols: 1 }) }, []]],
  ["a config that is not YAML", (url) => [{ "shadowgate.yaml": "agents: [" }, ["--ledger", url]]],
  ["no config", (url) => [{}, ["--ledger", url]]],
] as const)("kill works with %s, and names the ledger", async ([, setUp]) => {
  const { ledger, url } = await liveSupport();
  const [files, flags] = setUp(url) as any;
  const killed = await shadowgate(["kill", "--reason", "test", ...flags], { cwd: scratch(files) });
  expect(killed).toMatchObject({ code: 0, stdout: expect.stringContaining(url) });
  expect((await readControl(ledger, "support")).kill).toMatchObject({ reason: "test" });
});

it("kill refuses a ledger that has never seen the agent, and makes none", async () => {
  const { url } = await liveSupport();
  const cwd = scratch({ "shadowgate.yaml": "agents: { billing: {} }" });
  expect(await shadowgate(["kill", "--ledger", url], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("NOTHING WAS STOPPED"),
  });
  expect(await shadowgate(["kill"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("there is no ledger"),
  });
  expect(statSync(join(cwd, ".shadowgate"), { throwIfNoEntry: false })).toBeUndefined();
});

it("kill --all stops every agent, and a resume must say where to", async () => {
  const { gate, ledger, url } = await liveSupport();
  await gate.agent("billing");
  expect((await shadowgate(["--json", "kill", "--all", "--ledger", url])).json().killed).toMatchObject([
    { agent: "billing" },
    { agent: "support" },
  ]);
  expect((await shadowgate(["resume", "--agent", "support", "--ledger", url])).code).toBe(1);
  expect((await readControl(ledger, "support")).kill).toBeDefined();
});

it("a private key is for its owner's eyes, is never overwritten, and is not taken for a public one", async () => {
  const cwd = scratch({ "shadowgate.yaml": "agents: { support: {} }" });
  await shadowgate(["keygen", "ann.key"], { cwd });
  const key = readFileSync(join(cwd, "ann.key"), "utf8");
  expect(statSync(join(cwd, "ann.key")).mode & 0o777).toBe(0o600);
  expect((await shadowgate(["keygen", "ann.key"], { cwd })).code).toBe(2);
  expect(readFileSync(join(cwd, "ann.key"), "utf8")).toBe(key);
  expect(await shadowgate(["owner", "add", "ann", "ann.key"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not an Ed25519 public key"),
  });
});

it("grants goes red for a tool that nobody signed, with the ledger or with its export, which cannot be edited", async () => {
  const { url } = await liveSupport(undefined, {}, { tools: ["issue_refund"] });
  const cwd = scratch({ "shadowgate.yaml": configWith(url) });
  const red = await shadowgate(["grants", "--export", "signed.json", "--json"], { cwd });
  expect([red.code, red.json().unsigned]).toEqual([1, ["close_account", "deny_request", "email", "tip"]]);

  const signOffs = join(cwd, "signed.json");
  const deploying = (...live_tools) => ({
    signOffs,
    config: { ledger: "nowhere.db", agents: { support: { ...SUPPORT, live_tools } } } as any,
  });
  await assertGrantsSigned(deploying("issue_refund"));
  await expect(assertGrantsSigned(deploying("issue_refund", "tip"))).rejects.toThrow("no owner has signed for: tip");
  writeFileSync(signOffs, readFileSync(signOffs, "utf8").replace('\\"tools\\":[', '\\"tools\\":[\\"tip\\",'));
  await expect(assertGrantsSigned(deploying("issue_refund", "tip"))).rejects.toThrow("was changed");
});

it("the drill shows which lock refused, and leaves the real ledger as it was", async () => {
  const { agent, ledger, url } = await liveSupport();
  const before = await readControl(ledger, "support");
  const drilled = await shadowgate(["drill", "--json"], { cwd: scratch({ "shadowgate.yaml": configWith(url) }) });
  expect(drilled.code).toBe(0);
  expect(
    drilled
      .json()
      .probes.filter(({ tool }) => tool === "email")
      .map(({ observed }) => observed),
  ).toEqual([
    "grants fails",
    "acted",
    "simulated",
    "simulated",
    "simulated",
    "not_granted",
    "not_live_tool",
    "unlisted_tool",
    "not_signed",
    "killed",
    "approval_required",
    "approval_required",
  ]);
  expect(await readControl(ledger, agent.name)).toEqual(before);
});

it("assertLocksHold fails for a recipients list that admits anyone", async () => {
  const config = (recipients) => ({
    config: { agents: { support: { tools: { email: { ...SUPPORT.tools.email, recipients } } } } } as any,
  });
  await assertLocksHold(config(["*@example.com"]));
  await expect(assertLocksHold(config(["*@*"]))).rejects.toThrow("expected approval_required, saw acted");
});

it("recorded text cannot move the cursor or pose as another line of an approval", async () => {
  const { agent, refund, url } = await liveSupport();
  await agent.runCase({ id: "T-1" }, () => refund({ ...BIG, note: "\u001b[2K\n\u009b1A\u202e" }));
  for (const flags of [[], ["--json"]]) {
    const { stdout } = await shadowgate(["approvals", "--ledger", url, ...flags]);
    expect(stdout).toContain(String.raw`\u001b[2K\n\u009b1A\u202e`);
  }
});
