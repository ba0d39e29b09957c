import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, it } from "vitest";
import { revokeToken } from "../../src/operations/tokens.ts";
import { shadowgate } from "../support/cli.ts";
import { signOff } from "../support/gate.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { refund, SUPPORT, served, startServer } from "./support.ts";

const ROLES = ["agent", "reviewer", "operator"];

/** Who may do what, as the manual's table has it. The server is held to this, and not to its own description. */
const DOCUMENTED = [
  ...readFileSync(join(ROOT, "docs/api.md"), "utf8").matchAll(/^\| `(GET|POST|PUT) (\S+)` +\| ([a-z, ]+?) +\|/gm),
].map(([, method, path, roles]) => ({
  method,
  path: path.replace("…", "/v1/agents/{agent}"),
  roles: roles === "any" ? ROLES : roles === "people" ? ["reviewer", "operator"] : roles.split(", "),
}));

const routeOf = ({ method, path }, ids) => `${method} ${path.replaceAll(/{(\w+)}/g, (_, name) => ids[name])}`;
const eventsIn = async (url) => (await rawSql(url, "SELECT count(*) AS count FROM events"))[0].count;

onBothLedgers("every route", (newLedger) => {
  it("refuses no token, a revoked one, each wrong role and another agent's token, and changes nothing", async () => {
    const ledgerUrl = await newLedger();
    const { server, ledger, local, tokens, issue, open } = await served({ ledgerUrl, others: { billing: SUPPORT } });
    const { paths } = (await server.as()("GET /openapi.json")).body;
    const described = Object.entries<object>(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, { "x-roles": roles }]) => ({ method: method.toUpperCase(), path, roles })),
    );
    expect(new Set(described)).toEqual(new Set(DOCUMENTED));

    await signOff(ledger, local);
    const run = await open("T-1");
    const ids = { agent: "support", case: "T-1", run: run.id, action: (await run.call(refund(400))).body.id };
    const [revoked, limited] = [{}, {}];
    for (const role of ROLES) {
      revoked[role] = await issue(`former ${role}`, role, "support");
      expect((await server.as(revoked[role])("GET /v1/me")).body.role).toBe(role);
      await revokeToken(ledger, `former ${role}`, "test");
      limited[role] = await issue(`billing ${role}`, role, "billing");
    }

    const before = await eventsIn(ledgerUrl);
    for (const each of DOCUMENTED) {
      const route = routeOf(each, ids);
      const expectStatus = async (token, status) =>
        expect([route, (await server.as(token)(route)).status]).toEqual([route, status]);
      for (const token of [undefined, "sg_made_up", ...Object.values(revoked)]) await expectStatus(token, 401);
      for (const role of ROLES) {
        if (!each.roles.includes(role)) await expectStatus(tokens[role], 403);
        if (each.path.includes("{agent}")) await expectStatus(limited[role], 403);
      }
    }

    // Under its own agent's path, a token still cannot reach another agent's run by its id.
    const bodies = {
      actions: refund(1),
      ask: refund(1),
      overruled: refund(1),
      settle: { state: "failed" },
      resolve: { state: "failed" },
      ruling: { ruling: "both_fine" },
    };
    for (const each of DOCUMENTED.filter(({ path }) => /{run}|{action}/.test(path))) {
      const route = routeOf(each, { ...ids, agent: "billing" });
      const { status } = await server.as(limited[each.roles[0]])(route, bodies[route.split("/").at(-1)!]);
      expect([route, status]).toEqual([route, 404]);
    }
    expect((await server.as(limited["operator"])("GET /v1/agents")).body.agents).toMatchObject([{ agent: "billing" }]);
    expect((await server.as()("GET /v1/nothing")).status).toBe(401);
    expect(await eventsIn(ledgerUrl)).toBe(before);
  });
});

it("makes no token, and prints none, when its output may be a log", async () => {
  const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ agents: { support: SUPPORT } }) });
  const server = await startServer(cwd, {}, []);
  await server.printed(/token create/);
  expect(server.output.stdout).not.toContain("#token=");
  expect((await shadowgate(["token", "list", "--json"], { cwd })).json().tokens).toEqual([]);
});

it("prints a sign-in link on the first start only, and keeps every secret out of the ledger and the log", async () => {
  const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ agents: { support: SUPPORT } }) });
  const cli = (...args) => shadowgate(args, { cwd });
  const server = await startServer(cwd);
  const [, first] = await server.printed(/^http:\/\/127\.0\.0\.1:\d+\/#token=(\S+)$/m);
  expect((await server.as(first)("GET /v1/me")).body).toEqual({ name: "operator", role: "operator" });
  // The ledger may be the wrong one, so a kill must not claim to have worked.
  expect((await server.as(first)("POST kill")).body.error.message).toContain("NOTHING WAS STOPPED");

  const secret = (await cli("token", "create", "worker", "--role", "agent")).stdout.trim();
  expect((await server.as(secret)("GET /v1/me")).body).toEqual({ name: "worker", role: "agent", agent: "support" });
  expect((await cli("token", "create", "worker", "--role", "operator")).code).toBe(1);
  await cli("token", "revoke", "operator", "--by", "ada");
  expect((await server.as(first)("GET /v1/me")).status).toBe(401);
  const listed = await cli("token", "list", "--json");
  expect(listed.json().tokens).toMatchObject([{ name: "operator", revoked_by: "ada" }, { name: "worker" }]);

  const taken = await cli("serve", "--listen", new URL(server.url).host);
  expect([taken.code, taken.stderr]).toEqual([2, expect.stringContaining("cannot listen")]);
  server.child.kill("SIGTERM");
  const { code, stderr } = await server.exited;
  expect(code).toBe(0);
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { level: "info", operation: "kill", status: 409, token: "operator", code: "refused" },
    { status: 401 },
  ]);
  const kept = JSON.stringify(await rawSql(join(cwd, ".shadowgate/ledger.db"), "SELECT * FROM events"));
  for (const token of [first, secret]) expect(kept + stderr + listed.stdout).not.toContain(token);

  const restarted = await startServer(cwd);
  await restarted.printed(/token create/);
  expect(restarted.output.stdout).not.toContain("#token=");
});

it("refuses a body that is too large, too deep or not as described, and says why", async () => {
  const { server, tokens, agent, open, reviewer } = await served();
  const problem = async (body) => {
    const { status, body: answer } = await agent("POST runs", body);
    return `${status} ${answer.error.message}`;
  };
  expect(await problem("[".repeat(1_000_000))).toBe("413 the body is nested more than 67 levels deep");
  expect(await problem(`[${"0,".repeat(600_000)}0]`)).toBe("413 the body has more than 500000 values");
  expect(await problem("{case: 'T-1'}")).toMatch(/^400 the body is not JSON/);
  expect(await problem(undefined)).toMatch(/^400 `case`/);
  expect(await problem({ case: "T-1", obsreve: true })).toMatch(/^400 `obsreve`.*\n.*did you mean `observe`/);
  expect(await problem({ case: "T-1", observe: "false" })).toMatch(/^400 `observe`/);
  expect(await problem({ case: "T\u0000" })).toMatch(/^400 .*control character/);
  const many = Object.fromEntries(Array.from({ length: 10_001 }, (_, index) => [index, 0]));
  for (const release of [many, { many }])
    expect(await problem({ case: "T-1", release })).toMatch(/^413 `release` has more than 10,000/);
  expect(await problem({ case: "T-1", release: { "\ud800": 1 } })).toMatch(/^400 the name of a field/);
  const actions = [...Array(10_001).fill({ tool: "escalate" }), "never looked at"];
  expect((await agent("PUT cases/T-1/decision", { actions })).text).toContain("a decision may have 10000 actions");
  expect((await reviewer("GET actions?since=yesterday")).status).toBe(400);
  expect((await reviewer("GET actions.csv?release=nope")).status).toBe(404);

  // Neither request ever ends, so each answer shows that the server did not wait for the rest.
  for (const [length, sent] of [
    [{ "content-length": 1e9 }, "{"],
    [{}, " ".repeat(8_000_001)],
  ] as const) {
    const headers = { authorization: `Bearer ${tokens.agent}`, ...length };
    const endless = request(`${server.url}/v1/agents/support/runs`, { method: "POST", headers });
    const status = new Promise((resolve, reject) =>
      endless.on("response", (r) => resolve(r.statusCode)).on("error", reject),
    );
    endless.write(sent);
    expect(await status).toBe(413);
    endless.destroy();
  }

  const run = await open("T-1");
  const args = `{"__proto__":1,"account":12345678901234567891,"text":"\\"${"[".repeat(99)}"}`;
  const { id } = (await agent(`POST runs/${run.id}/actions`, `\uFEFF{"tool":"add_note","args":${args}}`)).body;
  expect((await agent(`GET actions/${id}`)).text).toContain(args.replace(/\d{20}/, '"$&"'));
});
