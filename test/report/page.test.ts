import { pathToFileURL } from "node:url";
import { describe, expect, it } from "vitest";
import { hasBrowser, useBrowser } from "../support/browser.ts";
import { escalate, GOOD_WORK, project, refund } from "./support.ts";

describe("the report", () => {
  it("gives agreement with each source, and counts replaced decisions", async () => {
    const { decide, report } = await project(GOOD_WORK);
    await decide(GOOD_WORK.map(({ calls }) => ({ source: "policy", actions: calls })));
    await decide([{ case: "T-20", actions: [escalate] }]);
    const { json, html } = await report();
    const agreement = json.sources.map(({ source, agreement: { value } }) => [source, value]);
    expect(Object.fromEntries(agreement)).toEqual({ people: 0.9, policy: 1 });
    expect(json.replaced_decisions).toBe(1);
    expect(html).toContain("In 1 case a newer decision replaced an older one");
  });

  it("lists blocked and audited calls, and says how many writes the real tool rejected", async () => {
    const calls = [refund(-1), { ...refund(500), refused: true }, refund(40)];
    const { json, html } = await (await project([{ calls, decided: [refund(40)] }])).report();
    expect(json).toMatchObject({
      counts: { match: 1 },
      blocked: [{ tool: "issue_refund", code: "denied", fault: true, count: 1, case: "T-1" }],
      audited: [{ tool: "issue_refund", rule: "large-refund", count: 1 }],
      writes: { real: 2, rejected: 1, simulated: 0 },
    });
    expect(html).toContain("Of 2 writes that really ran, the tool rejected 1 (50%)");
  });

  it("stays small with many runs and large arguments, and says what only report.json has", async () => {
    const work = Array.from({ length: 300 }, (_, at) => ({
      calls: [refund(50, { note: "x".repeat(10_000) }), { tool: `made_up_${at}`, args: {} }],
      decided: [refund(40)],
    }));
    const { json, html } = await (await project(work)).report();
    expect(html.length).toBeLessThan(150_000);
    expect(html).toContain("the first 50 of these 300 runs");
    expect(html).toContain("Not listed: 100 more calls");
    expect(json.runs.filter(({ differences }) => differences[0].agent.args.note.length === 10_000)).toHaveLength(300);
  });
});

describe.runIf(hasBrowser)("report.html in a browser", () => {
  const newPage = useBrowser();

  async function open(work, options = {}) {
    const { file } = await (await project(work)).report();
    const page = await newPage(options);
    const [requests, complaints] = [[], []] as string[][];
    page.on("request", (request) => requests.push(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
    await page.goto(pathToFileURL(file).href);
    return { page, requests, complaints };
  }

  it("shows markup in arguments, names and errors as text, and asks for nothing", async () => {
    const markup = `</code></td><img src=x><script>document.title='changed'</script>`;
    const calls = [refund(40, { order_id: markup, [markup]: 1 }), { tool: markup, args: {} }];
    const { page, requests, complaints } = await open([{ case: markup, calls, decided: [refund(40)], error: markup }]);

    expect(await page.locator("img, script").count()).toBe(0);
    expect(await page.locator(".example b").first().innerText()).toBe(markup);
    expect(await page.locator("mark").allInnerTexts()).toContain(JSON.stringify(markup));
    expect([requests.length, complaints]).toEqual([1, []]);
  });

  it("puts riskier before safer, and marks only the fields that differ", async () => {
    const { page } = await open([...GOOD_WORK, { calls: [refund(400)], decided: [refund(40)] }]);
    expect(await page.locator("h3").allInnerTexts()).toEqual(["Riskier 1 run", "Safer 3 runs"]);
    expect(await page.locator(".example").first().locator("mark").allInnerTexts()).toEqual(["400", "40"]);
  });

  it("fits a phone, and follows dark mode", async () => {
    const long = "A".repeat(200);
    const work = [{ case: long, calls: [refund(400, { order_id: long }), refund(-1)], decided: [refund(40)] }];
    const { page } = await open(work, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    expect(await page.evaluate("getComputedStyle(document.documentElement).colorScheme")).toBe("dark");
  });
});
