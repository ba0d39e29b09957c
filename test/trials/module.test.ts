import { join } from "node:path";
import { expect, test } from "vitest";
import { loadAgentModule } from "../../src/trials/module.ts";
import { openSupport } from "../support/gate.ts";
import { scratch } from "../support/scratch.ts";

async function load(source: string, release = {}) {
  const { ledger, agent } = await openSupport({ tools: { refund: {} } }, undefined, release);
  const dir = scratch({ "agent.mjs": source });
  return { service: agent, ...(await loadAgentModule(join(dir, "agent.mjs"), { ledger, spec: agent.spec, dir })) };
}

test("a module has the release that a service gets from gate.agent, and its tools are gated", async () => {
  const { service, agent, handle } = await load(
    `export const release = { prompt: "Be kind." };
     export default async (agent) => agent.tool("refund", () => "paid", { undo: () => {} });`,
    { prompt: "Be kind." },
  );
  expect(agent.release).toBe(service.release);
  expect([...agent.undos.keys()]).toEqual(["refund"]);
  expect((await agent.runCase({ id: "T-1" }, (run) => handle({}, run))).value).toEqual({ ok: true });
});

test.each([
  ["export const agent = 1;", /agent\.mjs {2}its default export is missing, not a function/],
  ["export default () => ({});", /returns is an object, not a function/],
  ["export default () => { throw new Error('no key'); };", /its default export failed: no key/],
  ["throw new Error('no database');", /loading it failed: no database/],
  ["export const release = 'v1'; export default () => () => {};", /`release` must be an object/],
])("a module that cannot be used is named with its fault: %s", async (source, message) => {
  await expect(load(source)).rejects.toThrow(message);
});
