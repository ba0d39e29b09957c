import { readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it, vi } from "vitest";
import { openGate } from "../../src/index.ts";
import { verifyLedger } from "../../src/ledger/maintenance/verify.ts";
import { listApprovals } from "../../src/operations/approvals.ts";
import { listUnsettled } from "../../src/operations/resolve.ts";
import { revokeToken } from "../../src/operations/tokens.ts";
import { A17, BIG, failure, SUPPORT, toolsOf } from "../gate/live-support.ts";
import { runsOf, signOff } from "../support/gate.ts";
import { onBothLedgers } from "../support/ledgers.ts";
import { scratch } from "../support/scratch.ts";
import { listen, openRemoteSupport, serveHere } from "./served.ts";

// What only the remote transport can meet.

/**
 * A signed agent that reaches two servers, in turn, through a proxy. The proxy loses the reply to the first copy of each
 * request that `isLost` picks, after a server has acted on it.
 */
async function behindProxy(location: string, isLost: (path: string, body: any) => boolean) {
  const { ledger, url, server, token, local } = await openRemoteSupport(SUPPORT, location);
  await signOff(ledger, local);
  const servers = [server, await serveHere(SUPPORT, url)];
  let [turn, lost] = [0, ""];
  const proxy = await listen(async (request, response) => {
    const { method, url: path, headers } = request;
    const body = await text(request);
    const options = { method, headers: { authorization: headers.authorization }, ...(body && { body }) };
    const answer = await fetch(servers[turn++ % 2].url + path, options);
    const reply = await answer.text();
    const isFirstCopy = lost !== path + body;
    lost = isFirstCopy && isLost(path, JSON.parse(body || "{}")) ? path + body : "";
    if (lost) response.destroy();
    else response.writeHead(answer.status).end(reply);
  });
  const agent = await (await openGate({ url: proxy.url, token })).agent("support");
  return { agent, ledger, ...toolsOf(agent) };
}

onBothLedgers("a lost reply", (newLedger) => {
  it("changes nothing, unless it held a live claim", async () => {
    const isLost = (_, { tool, args }) => tool !== "tip" && args?.order_id !== A17.order_id;
    const { agent, ledger, tool, refund, done } = await behindProxy(await newLedger(), isLost);
    const run = await agent.runCase({ id: "T-1" }, async (c) => {
      c.addCost(1);
      return [await tool("lookup_order")(), (await failure(tool("wipe")())).code, await refund(A17)];
    });
    expect(run).toMatchObject({ status: "completed", value: [{ receipt: 1 }, "unlisted_tool", { receipt: 2 }] });
    expect((await agent.runCase({ id: "T-2" }, () => refund(BIG))).status).toBe("awaiting_approval");

    expect(done).toHaveLength(2);
    expect(await listApprovals(ledger, "support", 10)).toHaveLength(1);
    expect(await runsOf(ledger, agent)).toMatchObject([
      {
        status: "completed",
        cost: 1,
        actions: [{ state: "succeeded" }, { verdict: "blocked" }, { state: "succeeded" }],
      },
      { status: "awaiting_approval" },
    ]);
    expect((await verifyLedger(ledger)).problems).toEqual([]);
  });

  it("that held a claim is never claimed again, runs no tool, and hands the case back", async () => {
    const { agent, ledger, tool, done } = await behindProxy(await newLedger(), (_, body) => body.request === 2);
    const tip = () => failure(tool("tip")({ amount: 1 }));
    const run = await agent.runCase({ id: "T-1" }, async () => [await tip(), (await tip()).code]);
    expect(run).toMatchObject({ status: "handed_back", value: [undefined, "ledger_unavailable"] });
    expect(done).toHaveLength(1);
    expect((await runsOf(ledger, agent))[0].actions).toHaveLength(2);
    expect(await listUnsettled(ledger, "support", 10)).toMatchObject([{ id: `${run.id}.2` }]);
  });

  it("does not move a redelivered call on to the next of its equals", async () => {
    let isLosing = false;
    const { agent, tool, done } = await behindProxy(await newLedger(), () => isLosing);
    const twice = async () => [await tool("tip")({ amount: 1 }), await tool("tip")({ amount: 1 })];
    const { value } = await agent.runCase({ id: "T-1" }, twice);
    isLosing = true;
    expect([(await agent.runCase({ id: "T-1" }, twice)).value, done.length]).toEqual([value, 2]);
  });

  it("in shadow proposes nothing twice", async () => {
    const { agent, ledger } = await behindProxy(await newLedger(), () => true);
    const tips = [undefined, "thanks", () => "computed", "declined"].map((simulate) =>
      agent.tool("tip", vi.fn(), { simulate }),
    );
    const run = await agent.runCase({ id: "T-1", observe: true }, () =>
      Promise.all(tips.map((tip) => tip({ amount: 1 }))),
    );
    expect(run.value).toEqual([{ ok: true }, "thanks", "computed", "declined"]);
    expect((await runsOf(ledger, agent))[0].actions).toHaveLength(4);
  });
});

describe("a gate on a server", () => {
  /** A signed agent behind a proxy that answers the next `outage.requests` requests as if the server were restarting. */
  async function withOutage() {
    const { ledger, server, token, local } = await openRemoteSupport(SUPPORT);
    await signOff(ledger, local);
    const outage = { requests: 0 };
    const proxy = await listen(async (request, response) => {
      const { method, url, headers } = request;
      const body = await text(request);
      if (outage.requests-- > 0) return void response.destroy();
      const options = { method, headers: { authorization: headers.authorization }, ...(body && { body }) };
      const answer = await fetch(server.url + url, options);
      response.writeHead(answer.status).end(await answer.text());
    });
    const gate = await openGate({ url: proxy.url, token });
    return { gate, agent: await gate.agent("support"), ledger, outage };
  }

  it("records the end of a payment that was made as the server restarted", async () => {
    const { agent, ledger, outage } = await withOutage();
    const run = await agent.runCase({ id: "T-1" }, () => agent.tool("issue_refund", () => (outage.requests = 5))(A17));
    expect([run.status, await listUnsettled(ledger, "support", 10)]).toEqual(["completed", []]);
  });

  it("gives a tool that has run its result, even if its end is never recorded", async () => {
    const { gate, agent, ledger } = await withOutage();
    const refund = agent.tool("issue_refund", () => gate.close().then(() => "paid"));
    let result;
    const { code } = await failure(agent.runCase({ id: "T-1" }, async () => (result = await refund(A17))));
    expect([result, code]).toEqual(["paid", "ledger_unavailable"]);
    expect(await listUnsettled(ledger, "support", 10)).toMatchObject([{ args: A17 }]);
  });

  it("blocks even reads while the server is away, tries only the first of many, and hands the case back", async () => {
    const { agent, outage } = await withOutage();
    const body = vi.fn();
    const run = await agent.runCase({ id: "T-1" }, () => {
      outage.requests = 4;
      return Promise.all([1, 2, 3].map(() => failure(agent.tool("lookup_order", body)())));
    });
    expect(run.value!.map(({ code }) => code)).toEqual(Array(3).fill("ledger_unavailable"));
    expect([run.status, body.mock.calls, new Set(run.value!.map(({ cause }) => cause)).size]).toEqual([
      "handed_back",
      [],
      1,
    ]);
  });

  it("blocks the next call once its token is revoked", async () => {
    const { agent, ledger, local, server, token } = await openRemoteSupport(SUPPORT);
    await signOff(ledger, local);
    const me = await fetch(`${server.url}/v1/me`, { headers: { authorization: `Bearer ${token}` } });
    const { name } = await me.json();
    const { refund, done } = toolsOf(agent);
    const run = agent.runCase({ id: "T-1" }, () => revokeToken(ledger, name, "ann").then(() => refund(A17)));
    expect([(await failure(run)).code, done]).toEqual(["unauthenticated", []]);
  });

  it.for([
    ["a page", 200, "<html>"],
    ["a verdict that it does not know", 200, '{"verdict":"maybe","id":"x.1"}'],
    ["a claim with no id", 200, '{"verdict":"allowed"}'],
    ["a redirect", 307, ""],
  ] as const)("runs no tool on %s", async ([, status, reply]) => {
    const { server, token } = await openRemoteSupport(SUPPORT);
    const proxy = await listen(async (request, response) => {
      const { url, headers } = request;
      if (url.endsWith("/actions")) return response.writeHead(status, { location: server.url + url }).end(reply);
      const options = { method: "POST", headers: { authorization: headers.authorization }, body: await text(request) };
      return response.end(await (await fetch(server.url + url, options)).text());
    });
    const agent = await (await openGate({ url: proxy.url, token })).agent("support");
    const { tool, done } = toolsOf(agent);
    const { value } = await agent.runCase({ id: "T-1" }, () => failure(tool("lookup_order")()));
    expect([value.code, done]).toEqual(["ledger_unavailable", []]);
  });

  it("is the same release as a local gate, files and definitions included", async () => {
    const { gate, url } = await openRemoteSupport(SUPPORT);
    const here = await openGate({ config: { agents: { support: SUPPORT } }, ledger: url });
    const file = join(scratch({ "prompt.md": "Be kind.\r\n" }), "prompt.md");
    const releaseOn = async (each) => {
      const agent = await each.agent("support", { release: { model: "m", files: [relative(".", file)] } });
      agent.define("tip", { description: "Tips." });
      const before = agent.release;
      await agent.runCase({ id: "T-1" }, () => {});
      expect(agent.release).toBe(before);
      return before;
    };
    const release = await releaseOn(here);
    await here.close();
    expect(await releaseOn(gate)).toBe(release);
    writeFileSync(file, `${readFileSync(file, "utf8")}Be quick.`);
    expect(await releaseOn(gate)).not.toBe(release);
  });

  it("tells a client nothing of the rules", async () => {
    const { server, token } = await openRemoteSupport(SUPPORT);
    const options = { method: "POST", headers: { authorization: `Bearer ${token}` } };
    const { tools } = await (await fetch(`${server.url}/v1/agents/support/connect`, options)).json();
    expect(tools).toContainEqual(expect.objectContaining({ name: "issue_refund", may_wait: true }));
    expect(JSON.stringify(tools)).not.toMatch(/300|example\.com/);
  });

  it.for([
    [{ url: undefined, token: undefined }, "`url` must be"],
    [{ url: "http://ann:hunter2@127.0.0.1", token: "t" }, "`url` must be"],
    [{ url: "127.0.0.1:7420", token: "t" }, "`url` must be"],
    [{ url: "http://127.0.0.1" }, "`token` is missing"],
    [{ url: "http://127.0.0.1", token: "hunter2\nx" }, "`token` is missing"],
    [{ url: "http://127.0.0.1", token: "t", ledger: "ledger.db" }, "the server has the `config`"],
  ] as const)("is not opened with %j", async ([options, problem]) => {
    const { message } = await failure(openGate(options));
    expect(message).toContain(problem);
    expect(message).not.toContain("hunter2");
  });
});
