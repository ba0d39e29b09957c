import { expect, it } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { openGate } from "../../src/index.ts";
import { scripted } from "./scripted.ts";

const schema = (required: string[], states: string[], type: string[]) => ({
  type: "object",
  required,
  properties: { state: { enum: states }, note: { type } },
});
const FIRST = schema(["state", "note"], ["paid", "open"], ["string", "null"]);
const paid = ({ result }: any) => result('{"content":[]}');
const statusOf = (answer: string) => JSON.parse(answer).result._meta["shadowgate/verdict"].status;

it("is the same release whatever the order of a schema's sets, and another once a set changes", async () => {
  const { call, tools, releases } = await scripted({}, paid, FIRST);
  const [tool] = tools as [any];
  tool.inputSchema = schema(["note", "state"], ["open", "paid"], ["null", "string"]);
  expect(statusOf(await call("T-1"))).toBe("allowed");
  tool.inputSchema = schema(["note"], ["open", "paid"], ["null", "string"]);
  expect(statusOf(await call("T-2"))).toBe("simulated");
  tool.inputSchema = FIRST;
  expect(statusOf(await call("T-3"))).toBe("allowed");
  expect(await releases()).toHaveLength(2);
});

it("keeps the id of a release that the ledger knows by its definitions as the server spelled them", async () => {
  const { call, tools, releases, flags, sign } = await scripted({}, paid);
  const inputSchema = { ...FIRST, maximum: 1e21 };
  const gate = await openGate({ config: flags[1] });
  const tool_definitions = { pay: digest({ inputSchema: { ...FIRST, maximum: "1e+21" } }) };
  const agent = await gate.agent("support", { release: { tool_definitions } });
  await agent.runCase({ id: "earlier" }, () => undefined);
  await gate.close();
  await sign();

  Object.assign(tools[0] as object, { inputSchema });
  expect(statusOf(await call("T-1"))).toBe("allowed");
  expect((await releases()).at(-1)).toBe(agent.release);
});
