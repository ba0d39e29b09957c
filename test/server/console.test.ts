import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { changeRun } from "../../src/operations/change-run.ts";
import { hasBrowser, useBrowser } from "../support/browser.ts";
import { CLI, startNode } from "../support/cli.ts";
import { signOff } from "../support/gate.ts";
import { ROOT, scratch } from "../support/scratch.ts";
import { eventually, refund, served } from "./support.ts";

const PAGES = ["Overview", "Review", "Inbox", "Trends", "Actions"];

/** An agent in a process of its own, which pays one case after another until it is stopped. */
const BUSY_AGENT = `
import { openGate } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
const support = await (await openGate()).agent("support");
const note = support.tool("add_note", () => console.log("acted"));
const run = await support.runCase({ id: "T-busy" }, async () => {
  for (;;) await note({}).then(() => new Promise((resume) => setTimeout(resume, 100)));
});
console.log(run.status);`;

describe.skipIf(!hasBrowser)("the console", () => {
  const newPage = useBrowser();

  async function visit(link, options = {}) {
    const page = await newPage(options);
    page.setDefaultTimeout(60_000);
    const complaints: string[] = [];
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => /Content.Security/i.test(message.text()) && complaints.push(message.text()));
    page.on(
      "request",
      (request) => new URL(request.url()).origin !== new URL(link).origin && complaints.push(request.url()),
    );
    await page.goto(link);
    const go = (name) => page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).press("Enter");
    const shows = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
    return { page, go, shows, complaints };
  }
  const signedIn = ({ server }, token, options = {}) => visit(`${server.url}/#token=${token}`, options);

  it("rules on disagreements with one key each, riskier first, and shows markup as text", async () => {
    const site = await served();
    const markup = "<img src=x onerror=alert(1)>";
    const safer = await site.work("T-1", [{ tool: "escalate" }], [refund(40)]);
    const riskier = await site.work(
      markup,
      [refund(90, { note: `${markup}\u202e` })],
      [refund(40, { note: `${markup}\u202e` })],
    );
    const { page, go, shows, complaints } = await signedIn(site, site.tokens.reviewer);
    await go("Review");
    expect(page.url()).not.toContain("token");

    await page.getByRole("heading", { name: markup }).waitFor();
    expect(await page.locator("mark").allTextContents()).toEqual(["90", "40"]);
    await shows(`"${markup}\\u{202e}"`);
    await shows("lookup_order");
    expect(await page.locator("main img").count()).toBe(0);
    await page.getByLabel("Note").pressSequentially("a bad payment");
    await page.keyboard.press("Enter");
    await page.keyboard.press("p");
    await page.getByRole("heading", { name: "T-1" }).waitFor();
    await page.keyboard.press("b");
    await shows("Nothing waits for a ruling");
    const reviewOf = async ({ id }) => (await site.reviewer(`GET runs/${id}`)).body.review;
    expect(await reviewOf(riskier)).toMatchObject({ by: "rae", ruling: "person_right", note: "a bad payment" });
    expect(await reviewOf(safer)).toMatchObject({ by: "rae", ruling: "both_fine" });

    await go("Actions");
    await page.getByLabel("Case").fill("T-1");
    await page.keyboard.press("Enter");
    await eventually(() => page.locator("details").count()).toBe(2);
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export CSV").press("Enter")]);
    expect(readFileSync(await download.path(), "utf8").match(/escalate|lookup_order|issue_refund/g)).toEqual([
      "escalate",
      "lookup_order",
    ]);
    expect(complaints).toEqual([]);
  });

  it("approves an action that then runs once, and kills an agent in another process, by keyboard", async () => {
    const site = await served();
    await signOff(site.ledger, site.local);
    const paid: unknown[] = [];
    const pay = site.local.tool("issue_refund", (args) => paid.push(args));
    const runCase = async () => (await site.local.runCase({ id: "T-1" }, () => pay(refund(400).args))).status;
    expect(await runCase()).toBe("awaiting_approval");

    const { page, go, shows } = await signedIn(site, site.tokens.operator);
    await go("Inbox");
    await page.getByRole("button", { name: "Approve" }).press("Enter");
    expect(await page.getByRole("dialog").locator("dd").allTextContents()).toEqual(['"A17"', "400"]);
    await page.keyboard.press("Enter");
    await shows("Nothing waits for you");
    expect(paid).toEqual([]);
    expect([await runCase(), await runCase()]).toEqual(["completed", "completed"]);
    expect(paid).toEqual([refund(400).args]);

    writeFileSync(join(site.cwd, "busy.mjs"), BUSY_AGENT);
    const busy = startNode(["busy.mjs"], { cwd: site.cwd });
    await busy.printed(/acted/);
    await page.keyboard.press("Shift+K");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.type("too many notes");
    await page.keyboard.press("Enter");
    await shows("Killed support.");
    expect((await busy.exited).stdout).toMatch(/acted\nhanded_back\n$/);
    await shows("The agent was killed.");
    await shows("add_note was blocked (killed): support was killed by olu.");
    await go("Overview");
    await shows("Killed by olu");
    await shows("too many notes");
  });

  it("resolves actions and an undo, takes a hand-back, demotes and resumes, each after asking", async () => {
    const site = await served();
    await signOff(site.ledger, site.local);
    const run = await site.open("T-1");
    const ids: string[] = [];
    for (const state of ["unknown", "unknown", "succeeded"]) {
      const { id } = (await run.call(refund(40 + ids.length))).body;
      await site.settle(id, { state });
      ids.push(id);
    }
    await changeRun(site.ledger, "support", run.id, (stream) =>
      stream.append([{ type: "undo", action: 3, state: "unknown", by: "test" }]),
    );
    await run.finish({ error: "timed out" });

    const { page, go, shows, complaints } = await signedIn(site, site.tokens.operator);
    async function confirm(button, said, within = page.getByRole("main")) {
      await within.getByRole("button", { name: button }).click();
      await page.getByRole("dialog").getByRole("button", { name: button }).click();
      await shows(said);
    }
    const cardOf = (id) => page.getByRole("article").filter({ hasText: id });

    await go("Inbox");
    await confirm("It happened", "never be sent again", cardOf(ids[0]));
    await confirm("It did not happen", "may then send it again", cardOf(ids[1]));
    await confirm("It was undone", "The undo will never", cardOf(`${ids[2]}.undo`));
    await shows(/^undone$/);
    expect((await site.operator(`GET runs/${run.id}`)).body.actions).toMatchObject([
      { state: "succeeded", resolved_by: "olu" },
      { state: "failed", resolved_by: "olu" },
      { state: "succeeded", undo: "succeeded" },
    ]);
    await confirm("Take the case", "T-1 is yours");
    await shows("Nothing waits for you");

    await go("Overview");
    await confirm("Demote", "Canary at 50%");
    await site.reviewer("POST kill");
    await confirm("Resume", "Resumed support in shadow");
    const { stage, killed, sign_off } = (await site.operator("GET /v1/agents/support")).body;
    expect([stage, killed, sign_off, complaints]).toEqual(["shadow", undefined, undefined, []]);
  });

  it("lets no other site act through a signed-in browser, or frame it", async () => {
    const site = await served();
    const { page, shows } = await signedIn(site, site.tokens.operator);
    await shows("Signed in as olu");
    const kill = `${site.server.url}/v1/agents/support/kill`;
    const html = `<iframe src="${site.server.url}"></iframe><form method="post" action="${kill}"><button>go</button></form>`;
    const other = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
    onTestFinished(() => void other.close());
    await once(other.listen(0, "127.0.0.1"), "listening");

    await page.goto(`http://127.0.0.1:${(other.address() as any).port}`);
    expect(page.frames()[1].url()).not.toContain(site.server.url);
    await page.evaluate(
      (url) => fetch(url, { method: "POST", mode: "no-cors", credentials: "include" }).catch(() => undefined),
      kill,
    );
    const [posted] = await Promise.all([page.waitForResponse(kill), page.getByText("go").click()]);
    expect(posted.status()).toBe(401);
    expect((await site.operator("GET /v1/agents/support")).body.kills).toEqual([]);

    const refused = page.waitForResponse((response) => response.url().endsWith("/v1/me") && response.status() === 401);
    await Promise.all([refused, page.goto(`${site.server.url}/#token=sg_wrong`)]);
    await shows("Signed in as olu");
    await page.goto(`${site.server.url}/#token=${site.tokens.reviewer}`);
    await shows("Signed in as rae");
  });

  it("says what an empty page is for, when a token is no good, and when a kill did not arrive", async () => {
    const site = await served();
    const { page, go, shows } = await visit(site.server.url);
    for (const [token, answer] of [
      ["sg_wrong", "unknown, or was revoked"],
      [site.tokens.agent, "an agent's token"],
      [` "${site.tokens.reviewer}" `, "Signed in as rae"],
    ]) {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
      await shows(answer);
    }
    const empty = ["No runs yet", "No runs yet", "Nothing waits for you", "No runs yet", "No actions yet"];
    for (const [at, name] of PAGES.entries()) {
      await go(name);
      await page.getByRole("heading", { name, level: 1 }).waitFor();
      await shows(empty[at]);
    }
    site.server.child.kill("SIGKILL");
    await shows("What you see may be out of date");
    await page.getByRole("button", { name: "Kill support" }).click();
    await page.keyboard.press("Enter");
    await shows("The agent may still be acting");
  });

  it("opens on the demo's data, and fits a phone in light and dark with the kill switch in view", async () => {
    const demo = startNode([CLI, "demo", "--out", scratch(), "--serve", "127.0.0.1:0"]);
    const [link] = await demo.printed(/http\S+#token=\S+/);
    const { page, go, complaints } = await visit(link, { viewport: { width: 360, height: 640 } });
    const contents = [".criteria", "mark", ".item", "canvas", "details"];
    for (const [at, name] of PAGES.entries()) {
      await go(name);
      await page.getByRole("heading", { name, level: 1 }).waitFor();
      await page.locator(contents[at]).first().waitFor();
      const width = await page.evaluate("scrollTo(0, 1e6), document.documentElement.scrollWidth");
      const { x, y, width: size } = (await page.getByRole("button", { name: "Kill support" }).boundingBox())!;
      expect([name, width, y >= 0 && y < 100 && x + size <= 360]).toEqual([name, 360, true]);
    }
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      const brightness = (property) =>
        page.evaluate(`parseInt(getComputedStyle(document.body).${property}.slice(4))`) as Promise<number>;
      const contrast = (await brightness("backgroundColor")) - (await brightness("color"));
      expect(colorScheme === "light" ? contrast : -contrast).toBeGreaterThan(200);
    }
    expect(complaints).toEqual([]);
  });
});
