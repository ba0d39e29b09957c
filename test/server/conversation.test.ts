import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { describe, expect, it } from "vitest";
import { hasBrowser, useBrowser } from "../support/browser.ts";
import { shadowgate } from "../support/cli.ts";
import { served } from "./support.ts";

const CHAT = {
  tools: {
    lookup_order: { effect: "read" },
    issue_refund: {
      facts: { order: 'latest("lookup_order", {})' },
      exposure: "facts.order.total",
      summary: "facts.order.item",
    },
    reply: { effect: "contact", recipient: "args.to", compare: { prose: ["message"] } },
  },
  criteria: { shadow: { cases: 1, prose_read: 1 } },
};

const MARKUP = "<img src=x onerror=alert(1)>";
const ASKED = `${MARKUP}\u001b[2J\u202e\nsimulated: issue_refund {}`;
const ORDER = { lines: Array.from({ length: 500 }, (_, at) => ({ at })), item: "=1+1", total: 40 };
const REFUND = { tool: "issue_refund", args: { order_id: "A17" } };
const reply = (message) => ({ tool: "reply", args: { to: "kim@example.com", message } });

/** A case of two turns that matches apart from its reply, and a long one that is riskier. */
async function chats() {
  const site = await served({ support: CHAT });
  const { local } = site;
  const lookUp = local.tool("lookup_order", () => ORDER);
  const [refund, send] = ["issue_refund", "reply"].map((name) => local.tool(name, () => "done"));
  async function chat(id, smallTalk, decision) {
    await local.runCase({ id, turn: "1", input: { channel: "web" } }, async (run) => {
      run.addMessage({ role: "user", content: ASKED });
      await lookUp({});
      for (let at = 0; at < smallTalk; at++) run.addMessage({ role: "assistant", content: `chat ${at} `.repeat(200) });
    });
    const run = await local.runCase({ id, turn: "2", input: { channel: "phone" } }, async (run) => {
      run.addMessage({ role: "user", content: "Go ahead" });
      await refund(REFUND.args);
      await send(reply("It is refunded.").args);
    });
    await local.recordDecision(id, decision);
    return run.id;
  }
  const matching = await chat("T-1", 0, [REFUND, reply("It is not refunded.")]);
  await chat("T-2", 300, [reply("It is refunded.")]);
  const cli = async (...args) => (await shadowgate(args, { cwd: site.cwd })).stdout;
  return { ...site, matching, cli };
}

it("the API, the terminal, the export and the report show a conversation, as text and within bounds", async () => {
  const { reviewer, matching, cli, cwd } = await chats();
  const { body } = await reviewer(`GET runs/${matching}`);
  expect(body).toMatchObject({
    conversation: [{ input: { channel: "web" } }, { input: { channel: "phone" }, start: { actions: 1, messages: 1 } }],
    messages: [
      { content: ASKED, after: 0 },
      { content: "Go ahead", turn: "2", after: 1 },
    ],
    actions: [{ turn: "1" }, { turn: "2", summary: "=1+1", exposure: 40, facts: { order: ORDER } }, {}],
  });
  const [row] = parse((await reviewer("GET actions.csv?tool=issue_refund")).text, {
    columns: true,
    bom: true,
  }) as any[];
  expect([row.summary, JSON.parse(row.facts)]).toEqual(["'=1+1", { order: ORDER }]);

  const shown = await cli("review", "T-1");
  expect(shown).toContain(`user: ${MARKUP}\\u001b[2J\\u202e\n    | simulated: issue_refund {}\n  read: lookup_order`);
  expect(shown).toMatch(/"phone"}\n {2}user: Go ahead\n {2}simulated: =1\+1 · issue_refund .*\n {4}exposure: 40\n/);
  expect(shown).toContain("agent  | It is refunded.\n    person | It is not refunded.");

  const listed = await cli("review");
  expect(listed).toMatch(
    /user: <img[^]*\(290 messages left out\)[^]*Go ahead[^]*facts: order.item="=1\+1" order.total=40 /,
  );
  expect(listed.length).toBeLessThan(5_000);

  await cli("report", "--out", "out");
  const report = readFileSync(join(cwd, "out/report.html"), "utf8");
  expect(report).toMatch(/<b>user<\/b> &lt;img[^]*more steps[^]*Go ahead[^]*<mark><code>issue_refund/);
  expect(report).not.toContain(MARKUP);
  expect(report.length).toBeLessThan(25_000);
});

it("a run that matches shows what a rule written since would block, and on which facts", async () => {
  const { cli, cwd } = await chats();
  expect(JSON.parse(await cli("review", "T-1", "--json")).denials).toEqual([]);
  const config = JSON.parse(readFileSync(join(cwd, "shadowgate.yaml"), "utf8"));
  config.agents.support.tools.issue_refund.allow = "facts.order.total < 30";
  writeFileSync(join(cwd, "shadowgate.yaml"), JSON.stringify(config));
  expect(await cli("review", "T-1")).toMatch(
    /^T-1 {2}match[^]*this config would block: .*issue_refund.*\n.*\n {4}allow: facts.order.total < 30\n {4}facts: .*order.total=40/,
  );
});

describe.skipIf(!hasBrowser)("the console", () => {
  const newPage = useBrowser();

  it("sets both wordings above the conversation, fits a phone, and takes a ruling on the words", async () => {
    const { server, tokens, reviewer, matching } = await chats();
    const page = await newPage({ viewport: { width: 320, height: 640 } });
    page.setDefaultTimeout(60_000);
    await page.goto(`${server.url}/#token=${tokens.reviewer}`);
    await page.getByRole("link", { name: "Review" }).first().click();
    await page.getByRole("link", { name: "Prose" }).click();
    await page.getByRole("heading", { name: "T-1" }).waitFor();

    expect(await page.locator(".wordings p").allTextContents()).toEqual(["It is refunded.", "It is not refunded."]);
    expect(
      await page.locator(".transcript :is(.turn dd, .message p, .action > summary .tool)").allTextContents(),
    ).toEqual([
      '"web"',
      `${MARKUP}\\u{1b}[2J\\u{202e}\nsimulated: issue_refund {}`,
      "lookup_order",
      '"phone"',
      "Go ahead",
      "issue_refund",
      "reply",
    ]);
    expect(await page.locator(".sides .grounds dt").allTextContents()).toEqual(["item", "total", "lines"]);
    expect(await page.locator("main img").count()).toBe(0);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(320);

    await page.keyboard.press("p");
    await page.getByText("Nothing waits for a ruling").waitFor();
    expect((await reviewer(`GET runs/${matching}`)).body.outcome).toBe("riskier");
  });
});
