import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { scriptedCompletion } from "../../examples/refunds/scripted-model.mjs";
import { shadowgate } from "../support/cli.ts";
import { ROOT, scratch } from "../support/scratch.ts";

async function demo(flags: string[], env: Record<string, string> = {}) {
  const cwd = scratch();
  const ran = await shadowgate(["demo", "--out", cwd, "--json", ...flags], { env });
  expect(ran.code, ran.stderr).toBe(0);
  const story = ran.json();
  const read = (file: string) => (existsSync(join(cwd, file)) ? readFileSync(join(cwd, file), "utf8") : "");
  return {
    cwd,
    story,
    report: JSON.parse(read("report/report.json")),
    journal: read("journal.jsonl")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
    ask: async (...args: string[]) => (await shadowgate([...args, "--json"], { cwd })).json(),
  };
}

test("the demo passes in shadow with no refund made, then pays only for the canary's tickets", async () => {
  const elsewhere = join(scratch(), "real.db");
  const { cwd, story, report, journal, ask } = await demo([], {
    OPENAI_API_KEY: "unused",
    SHADOWGATE_LEDGER: elsewhere,
  });
  const counts = { runs: 20, match: 17, safer: 3, riskier: 0 };
  expect(story).toMatchObject({ scripted: true, report: join(cwd, "report/report.html") });
  expect(story.shadow).toMatchObject({ counts, policy_agreement: 1, refunds_made: 0, check: { result: "PASS" } });
  expect(report).toMatchObject({ stage: "shadow", counts, check: { result: "PASS" } });
  expect(existsSync(elsewhere)).toBe(false);

  const { live, awaiting_approval, handed_back } = story.canary;
  expect(story.sign_offs.map(({ percent }: any) => percent)).toEqual([15, 25]);
  expect(journal).toHaveLength(live - awaiting_approval - handed_back);
  expect(journal.every(({ order_id }) => order_id.startsWith("B2"))).toBe(true);
  expect(awaiting_approval).toBeGreaterThan(0);
  expect(await ask("status")).toMatchObject({ percent: 25, waiting: { approvals: awaiting_approval, hand_backs: 1 } });
});

test("with a bad change, the tripwire stops the agent and nothing is paid after it", async () => {
  const { cwd, story, journal, ask } = await demo(["--bad-change"]);
  expect(story.bad_change).toMatchObject({ release: story.shadow.release, killed: { tripwire: "refund-rate" } });
  const tripped = (await ask("handbacks")).hand_backs.find(({ cause }: any) => cause === "tripwire");
  const paid = journal.map(({ order_id }) => Number(order_id.slice(1))).filter((number) => number > 3_000);
  expect(paid).toHaveLength(story.bad_change.refunds_made);
  expect(Math.max(...paid)).toBeLessThan(Number(tripped.case.slice(2)));
  expect((await shadowgate(["handbacks"], { cwd })).stdout).toContain(
    `issue_refund was blocked (refund-rate): ${story.bad_change.killed.reason}`,
  );
});

test("an OpenAI-compatible endpoint is used when named, and a prompt edit goes back to shadow", async () => {
  const seen = new Set<string>();
  const server = createServer((request, response) => {
    void json(request).then(({ model, tools, messages }: any) => {
      seen.add([request.url, request.headers.authorization, model, tools.length].join(" "));
      response.end(JSON.stringify(scriptedCompletion(messages)));
    });
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { story, journal } = await demo(["--prompt-edit"], {
    SHADOWGATE_MODEL_URL: `http://127.0.0.1:${(server.address() as any).port}/v1`,
    SHADOWGATE_MODEL: "mock",
    SHADOWGATE_MODEL_KEY: "invented",
  });
  expect([...seen]).toEqual(["/v1/chat/completions Bearer invented mock 4"]);
  expect(story).toMatchObject({ scripted: false, shadow: { counts: { match: 17 } } });
  expect(story.prompt_edit).toMatchObject({ stage: "shadow", live: 0, people: 100 });
  expect(story.prompt_edit.release).not.toBe(story.shadow.release);
  expect(journal.filter(({ order_id }) => order_id.startsWith("B3"))).toEqual([]);
});

test("the typo is a new release that holds, and the example's README then works as written", async () => {
  const { cwd, story, report, journal } = await demo(["--typo"]);
  const { before, after, cases } = story.side_by_side;
  expect(report).toMatchObject({
    release: after,
    counts: { match: 15, safer: 3, riskier: 2 },
    check: { result: "HOLD" },
  });
  expect(cases.map((row: any) => `${row.case} ${row.change}`)).toEqual(["T-1007 broken", "T-1014 broken"]);

  const readme = readFileSync(join(ROOT, "examples/refunds/README.md"), "utf8");
  const steps = [...readme.matchAll(/^shadowgate (?!demo)(.+?) +# (.*)$/gm)];
  expect(steps.length).toBeGreaterThan(5);
  for (const [, command = "", comment = ""] of steps) {
    const ran = await shadowgate(command.replace("EARLIER", before).split(" "), { cwd });
    expect([command, ran.code]).toEqual([command, comment.includes("exits 1") ? 1 : 0]);
    for (const [word] of comment.matchAll(/PASS|HOLD|T-\d+/g)) expect(ran.stdout).toContain(word);
    if (command.startsWith("eval agent.mjs --repeats")) mend(cwd);
  }
  expect([journal, existsSync(join(cwd, "journal.jsonl"))]).toEqual([[], false]);
});

function mend(cwd: string) {
  const file = join(cwd, "policy.md");
  writeFileSync(file, readFileSync(file, "utf8").replace("$5000", "$600"));
}

test("the demo leaves a folder that is in use alone", async () => {
  const ran = await shadowgate(["demo", "--out", scratch({ "shadowgate.yaml": "mine" })]);
  expect([ran.code, ran.stderr]).toEqual([2, expect.stringContaining("is not empty")]);
});
