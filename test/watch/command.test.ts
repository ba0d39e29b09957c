import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { startShop } from "../../examples/watch/shop.mjs";
import { latestWrites } from "../../src/ledger/streams/writes.ts";
import { CLI, shadowgate, startNode } from "../support/cli.ts";
import { openSupport, signOff } from "../support/gate.ts";
import { program } from "../support/needs.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { listen, send, serve, until } from "./support/harness.ts";

const EXAMPLE = parse(readFileSync(join(ROOT, "examples/watch/shadowgate.yaml"), "utf8")).agents.support.watch;

/** The example shop behind the real command. */
async function shop(changes = {}, flags: string[] = [], env = {}) {
  const dir = scratch();
  const server = await startShop(join(dir, "shop.db"), 0);
  onTestFinished(() => void server.close());
  const watch = {
    ...EXAMPLE,
    upstream: `http://127.0.0.1:${server.address().port}`,
    hold_ms: 60_000,
    recheck: "1h",
    ...changes,
  };
  writeFileSync(join(dir, "shadowgate.yaml"), JSON.stringify({ ledger: "ledger.db", agents: { support: { watch } } }));
  const running = startNode([CLI, "watch", "--listen", "127.0.0.1:0", "--out", "out", ...flags], {
    cwd: dir,
    env: { TMPDIR: dir, ...env },
  });
  const [, url] = await running.printed(/^listening on (http:\/\/127\.0\.0\.1:\d+)\n/);
  const out = (name: string) => readFileSync(join(dir, "out", name), "utf8");
  return {
    ...running,
    dir,
    url,
    out,
    refund: (order: number, body: object, headers = {}) =>
      send(`${url}/orders/${order}/refunds`, "POST", body, headers),
    stop: async () => {
      running.child.kill("SIGTERM");
      return { ...(await running.exited), report: JSON.parse(out("report.json")) };
    },
  };
}

describe("shadowgate watch", () => {
  it("runs the example by one command", async () => {
    const dir = scratch();
    const { code, stdout } = await startNode([join(ROOT, "examples/watch/run.mjs"), dir]).exited;
    const { writes } = JSON.parse(readFileSync(join(dir, "report.json"), "utf8"));
    expect(writes.map(({ finding }) => finding[0]).join("")).toBe("CRRRRRCU");
    expect(stdout).toContain("was sent as 12.5 and is stored as 1250");
    expect(code).toBe(0);
  });

  it("finishes its checks on a signal, keeps text as text, and records no secret", async () => {
    const { url, dir, out, stop } = await shop();
    const secrets = { authorization: "Bearer hunter2hunter2hunter2", cookie: "a=hunter2" };
    await send(`${url}/orders/1/refunds?key=hunter2`, "POST", { amount: 40, comment: "hunter2" }, secrets);
    await send(`${url}/orders/2/refunds`, "POST", { amount: "<script>" });
    const { code, stdout, stderr, report } = await stop();
    expect(report).toMatchObject({
      version: 1,
      counts: { writes: 2, CONFIRMED: 1, provisional: 1, REFUTED: 0, UNCERTAIN: 1 },
      writes: [
        { method: "POST", path: "/orders/1/refunds", finding: "CONFIRMED", recheck: "skipped" },
        { finding: "UNCERTAIN" },
      ],
    });
    expect(out("report.html")).toContain("&lt;script&gt;");
    const ledger = readdirSync(dir)
      .filter((name) => name.startsWith("ledger"))
      .map((name) => readFileSync(join(dir, name), "latin1"));
    expect([stdout, stderr, out("report.json"), out("report.html"), ...ledger].join()).not.toContain("hunter2");
    expect(code).toBe(0);
  });

  it("has every forwarded write in the ledger after a kill -9, as UNCERTAIN", async () => {
    const forwarded: string[] = [];
    const upstream = await serve((req, res) => {
      if (forwarded.push(req.url!) === 40) running.child.kill("SIGKILL");
      res.end();
    });
    const running = await shop({ upstream, settle: "1h" });
    await Promise.all(
      Array.from({ length: 8 }, async (_, writer) => {
        for (let round = 0; round < 10; round += 1) await running.refund(writer * 10 + round, { amount: 1 });
      }),
    );
    expect((await running.exited).signal).toBe("SIGKILL");
    const findings = (...flags: string[]) => shadowgate(["findings", ...flags], { cwd: running.dir });
    expect((await findings("--limit", "1")).stdout).toMatch(/UNCERTAIN +POST .*\n +it has not been checked\n.*--limit/);
    const { writes } = (await findings("--json")).json();
    expect(writes.map(({ path }) => path)).toEqual(expect.arrayContaining(forwarded));
    expect(new Set(writes.map(({ finding }) => finding))).toEqual(new Set(["UNCERTAIN"]));
  });

  it.skipIf(!existsSync("/proc/self/status"))("relays a huge body in bounded memory, and doubts it", async () => {
    const [part, count] = [Buffer.alloc(2 ** 20), 400];
    let received = 0;
    const upstream = await serve((req, res) =>
      req.on("data", (chunk) => (received += chunk.length)).on("end", () => res.end()),
    );
    const { url, child, stop } = await shop({ upstream });
    const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))![1]) * 1024;
    const before = peak();
    const upload = request(`${url}/orders/1/refunds`, { method: "POST" });
    Readable.from(Array.from({ length: count }, () => part)).pipe(upload);
    (await once(upload, "response"))[0].resume();
    expect(received).toBe(part.length * count);
    expect(peak() - before).toBeLessThan(received / 2);
    expect((await stop()).report.writes).toMatchObject([
      { finding: "UNCERTAIN", reasons: [expect.stringContaining("8 MiB")] },
    ]);
  });

  it.skipIf(!program("openssl"))("reaches a TLS upstream under its own name, only if it is trusted", async () => {
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(scratch(), name));
    const subject = ["-subj", "/CN=shop", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert];
    execFileSync("openssl", ["req", "-x509", "-nodes", "-newkey", "ed25519", ...subject], { stdio: "pipe" });
    const server = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (req, res) =>
      res.end(req.headers.host),
    );
    const upstream = await listen(server, "https");
    const [trusting, wary] = await Promise.all([
      shop({ upstream }, [], { NODE_EXTRA_CA_CERTS: cert }),
      shop({ upstream }),
    ]);
    expect(await trusting.refund(1, { amount: 1 })).toEqual({ status: 200, text: new URL(upstream).host });
    expect((await wary.refund(1, { amount: 1 })).status).toBe(0);
  });

  it("drafts the example's own contract from traffic", async () => {
    const { refund, out, stop } = await shop({ contracts: [], ignore: [] }, ["--draft"]);
    for (const order of [11, 12, 13]) await refund(order, { amount: order * 3, comment: "sorry" });
    await stop();
    const contracts = EXAMPLE.contracts.map((one) => ({ ...one, also: [{ ...one.also[0], change: "update" }] }));
    expect(parse(out("draft.yaml"))).toEqual({ ignore: ["visits"], contracts });
  });

  it("trips the tripwire on a live canary's refuted write, and the next action is refused", async () => {
    const { refund, dir, printed, stop } = await shop();
    const config = { tools: { refund: {} }, live_tools: ["refund"], tripwires: [{ name: "bad-writes", refuted: 1 }] };
    const { agent, ledger } = await openSupport(config, join(dir, "ledger.db"));
    await signOff(ledger, agent, { percent: 25 });
    const sent: string[] = [];
    const tool = agent.tool("refund", ({ order, fault }: any, { idempotencyKey }) => {
      sent.push(idempotencyKey);
      return refund(order, { amount: 40 }, { "x-fault": fault, "idempotency-key": idempotencyKey });
    });
    let sliceKey = "a";
    while (!(await agent.wouldAct({ id: "any", sliceKey }))) sliceKey += "a";
    const handle = (order: number, fault: string) =>
      agent.runCase({ id: `T-${order}`, sliceKey }, () => tool({ order, fault }));

    expect(await handle(1, "none")).toMatchObject({ mode: "live", status: "completed" });
    await printed(/CONFIRMED/);
    expect(await handle(2, "wrong_value")).toMatchObject({ mode: "live", status: "completed" });
    const latest = async () => (await ledger.read(() => latestWrites(ledger, "support", 1)))[0];
    await until(async () => (await latest()).finding === "REFUTED");
    expect((await latest()).action).toBe(sent[1]);

    expect(await handle(3, "none")).toMatchObject({ status: "handed_back", handledBy: "people" });
    const { code, report } = await stop();
    expect([sent.length, report.counts.writes, code]).toEqual([2, 2, 1]);
    expect((await shadowgate(["status"], { cwd: dir })).stdout).toContain("bad-writes");
  });

  it("says what to do when --out names a file", async () => {
    const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ agents: { support: { watch: EXAMPLE } } }) });
    expect(await shadowgate(["watch", "--listen", "127.0.0.1:0", "--out", "shadowgate.yaml"], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("give --out a folder"),
    });
  });

  it("listens only on loopback", async () => {
    const cwd = scratch({ "shadowgate.yaml": JSON.stringify({ agents: { support: { watch: EXAMPLE } } }) });
    expect(await shadowgate(["watch", "--listen", "0.0.0.0:0"], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("loopback"),
    });
  });
});
