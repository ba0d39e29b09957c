import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { parsePath } from "../../src/base/path.ts";
import { redactResult } from "../../src/base/redact.ts";
import { importRuns } from "../../src/gate/record/import.ts";
import { openSupport, outcomesOf } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { hasPostgres, usePostgres } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";
import { failure, liveWith } from "./live-support.ts";

const [RIGHT, WRONG] = ["XX00-EXAMPLE-0001", "XX00-EXAMPLE-0002"];
const everything = async (url) => JSON.stringify(await rawSql(url, "SELECT body, payload FROM events"));

afterEach(() => void vi.unstubAllEnvs());

onBothLedgers("a redacted value", (newLedger) => {
  it.for([
    ["account", (account) => ({ account })],
    ["to.*.account", (account) => ({ to: [{ account: "XX00-EXAMPLE-0003" }, { account }] })],
    ["account", (account) => ({ account, memo: `Sent to ${account}.` })],
    ["payee", (account) => ({ payee: { account } })],
    ["body.account", (account) => ({ body: JSON.stringify({ account }) })],
  ] as const)("at %s is compared with people's, run or imported, and is not in the ledger", async ([path, argsOf]) => {
    const { agent, ledger, url } = await openSupport({ tools: { pay: { redact: [path] } } }, await newLedger());
    const runs = async function* (id, account) {
      yield { place: "line 1", case: id, calls: [{ tool: "pay", args: argsOf(account) }] };
    };
    for (const [id, account] of Object.entries({ same: RIGHT, other: WRONG })) {
      await agent.runCase({ id }, () => agent.tool("pay", () => {})(argsOf(account)));
      await importRuns(ledger, agent.spec, runs(`imported-${id}`, account));
      for (const each of [id, `imported-${id}`])
        await agent.recordDecision(each, [{ tool: "pay", args: argsOf(RIGHT) }]);
    }
    expect(await outcomesOf(ledger, agent)).toEqual({
      same: "match",
      other: "riskier",
      "imported-same": "match",
      "imported-other": "riskier",
    });
    expect(await everything(url)).not.toContain("EXAMPLE");
  });

  it("is acted on once as a target, by a digest that another key would not give", async () => {
    const claims = new Set();
    for (const key of ["a", "b"]) {
      vi.stubEnv("SHADOWGATE_REDACT_KEY", key.repeat(32));
      const pay = { redact: ["payee"], target: ["payee.account"], once_per: "target" };
      const { agent, tool, done, url } = await liveWith(await newLedger(), { pay });
      for (const [id, account] of [RIGHT, RIGHT, WRONG].entries())
        await agent.runCase({ id: `T-${id}` }, () => failure(tool("pay")({ payee: { account, id } })));
      expect(done.map(({ payee }) => payee.id)).toEqual([0, 2]);
      for (const { target } of await rawSql(url, "SELECT target FROM claims")) claims.add(target);
    }
    expect(claims.size).toBe(4);
  });

  it("cannot be handled by a process with another key", async () => {
    const config = { tools: { pay: { redact: ["account"] } } };
    const { url } = await openSupport(config, await newLedger());
    vi.stubEnv("SHADOWGATE_REDACT_KEY", "another key, as invented as the first");
    await expect(openSupport(config, url)).rejects.toThrow("another key than this one");
  });
});

describe("with no SHADOWGATE_REDACT_KEY", () => {
  const postgres = usePostgres();
  const config = (...redact) => ({ tools: { pay: { redact } } });

  it("a private key is made beside a SQLite ledger, is not in it, and is never made again", async () => {
    vi.stubEnv("SHADOWGATE_REDACT_KEY", "");
    const { url } = await openSupport(config("account"), join(scratch(), "ledger.db"));
    expect(statSync(`${url}.key`).mode & 0o077).toBe(0);
    expect(await everything(url)).not.toContain(readFileSync(`${url}.key`, "utf8").trim());
    await openSupport(config("account"), url);
    rmSync(`${url}.key`);
    await expect(openSupport(config("account"), url)).rejects.toThrow("a key that this process does not have");
  });

  it.skipIf(!hasPostgres)(
    "an agent on PostgreSQL is refused at the start, unless it redacts only results",
    async () => {
      vi.stubEnv("SHADOWGATE_REDACT_KEY", "");
      const url = await postgres.database();
      await expect(openSupport(config("account"), url)).rejects.toThrow("SHADOWGATE_REDACT_KEY");
      const { agent } = await openSupport(config("result.card"), url);
      expect(await agent.runCase({ id: "T-1" }, () => agent.tool("pay", () => {})({}))).toMatchObject({
        status: "completed",
      });
    },
  );
});

it.for([
  ['{"id":1234567890123456789,"rate":0.10,"card":"x"}', '{"id":1234567890123456789,"rate":0.10,"card":"[redacted]"}'],
  ['{ "id": 1 }', '{ "id": 1 }'],
  ['{"card":"cut sho', "[redacted]"],
  ["[done] in 91234 ms, for 1234", "[done] in 91234 ms, for [redacted]"],
  [
    [{ card: "x" }, '{"card":1}'],
    [{ card: "[redacted]" }, '{"card":"[redacted]"}'],
  ],
  [{ kwargs: { content: '{"card":1}' } }, { kwargs: { content: '{"card":"[redacted]"}' } }],
  [{ kwargs: { artifact: { card: 1 } } }, { kwargs: { artifact: { card: "[redacted]" } } }],
  [{ structuredContent: { card: "x", pin: 1234 } }, { structuredContent: { card: "[redacted]", pin: "[redacted]" } }],
])("the result %j is kept as %j", ([result, kept]) => {
  expect(redactResult(result, [parsePath("card")], ["1234"])).toEqual(kept);
});
