import { mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { shadowgate } from "../support/cli.ts";
import { GOOD_WORK, project, refund, SUPPORT } from "./support.ts";

const OVERPAID = { case: "T-21", calls: [refund(640)], decided: [refund(40)] };

describe("report", () => {
  it("prints the report.json that it writes beside the config", async () => {
    const { dir, run } = await project(GOOD_WORK);
    const { code, stdout, json } = await run("report", "--json");

    expect(code).toBe(0);
    expect(json()).toMatchObject({
      version: 1,
      agent: "support",
      release: expect.stringMatching(/^[0-9a-f]{64}$/),
      stage: "shadow",
      counts: { runs: 20, match: 17, safer: 3, riskier: 0, different: 0, errored: 0, undecided: 0 },
      agreement: { value: 0.85, lower: 0.6563, confidence: 0.95, method: "clopper-pearson" },
      cost_per_case: 0.016,
      median_duration_ms: 5300,
      check: { result: "PASS" },
    });
    expect(json().check.criteria).toContainEqual({ name: "agreement", required: 0.8, measured: 0.85, met: true });
    expect(json().runs).toHaveLength(20);
    expect(json().runs).toContainEqual(expect.objectContaining({ case: "T-1", outcome: "match", differences: [] }));
    expect(readFileSync(join(dir, ".shadowgate/report/report.json"), "utf8")).toBe(stdout);
  });

  it("exits 0 on HOLD, says where the files are, and leaves nothing else there", async () => {
    const { dir, run } = await project([OVERPAID]);
    const { code, stdout } = await run("report", "--out", "reports/today");
    expect(code).toBe(0);
    expect(stdout).toMatch(/^HOLD/);
    expect(stdout).toContain(join(dir, "reports/today/report.html"));
    expect(readdirSync(join(dir, "reports/today")).sort()).toEqual(["report.html", "report.json"]);
  });

  it.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
    ["SIGHUP", 129],
  ])("leaves no draft when it gets %s", async (signal, code) => {
    const { dir } = await project(GOOD_WORK);
    // The signal comes once every draft is written, in place of the first rename.
    const interrupt = `require("fs/promises").rename = () =>
      new Promise((resume) => setTimeout(resume, 1e6, process.kill(process.pid, "${signal}")));`;
    writeFileSync(join(dir, "interrupt.cjs"), interrupt);
    const env = { NODE_OPTIONS: "--require ./interrupt.cjs" };
    const ended = await shadowgate(["report", "--out", "out"], { cwd: dir, env });
    expect([readdirSync(join(dir, "out")), ended.code]).toEqual([[], code]);
  });

  it("removes a draft that a crash left, but not one in use, or anything else", async () => {
    const { dir, report } = await project(GOOD_WORK);
    for (const name of [".draft-mine", ".shadowgate-draft-old", ".shadowgate-draft-new"]) {
      mkdirSync(join(dir, "out", name), { recursive: true });
      if (!name.endsWith("new")) utimesSync(join(dir, "out", name), 0, 0);
    }
    await report();
    expect(readdirSync(join(dir, "out")).filter((name) => name.includes("draft"))).toEqual([
      ".draft-mine",
      ".shadowgate-draft-new",
    ]);
  });

  it.each([
    [["--out", "shadowgate.yaml"], "the report cannot be written in `shadowgate.yaml`"],
    [["--release", "nope"], "has no release `nope`"],
  ])("refuses %j with the cause", async (flags, cause) => {
    const { run } = await project(GOOD_WORK);
    expect(await run("report", ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  });
});

describe("check", () => {
  it("exits 0 on PASS and 1 on HOLD, with measured beside required", async () => {
    const { run, record } = await project(GOOD_WORK);
    expect(await run("check")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^PASS/),
      stderr: expect.not.stringContaining("warning"),
    });
    await record([OVERPAID]);
    const { code, stdout } = await run("check");
    expect(code).toBe(1);
    expect(stdout).toMatch(/^riskier +1 +at most 0 +NOT MET$/m);
  });

  it("holds after the bar is lowered, says why, and passes on later runs", async () => {
    const { run, record, report, configure } = await project(GOOD_WORK);
    configure({ ...SUPPORT, criteria: { shadow: { cases: 1 } } });

    const { code, stderr, json } = await run("check", "--json");
    expect([code, json().result]).toEqual([1, "HOLD"]);
    expect(stderr).toContain("leaves out 20 runs recorded under other criteria");

    await record([{ ...GOOD_WORK[0], case: "T-21" }]);
    const { counts, check, runs } = (await report()).json;
    expect([counts.runs, check.result]).toEqual([21, "PASS"]);
    expect(runs.filter(({ counted }) => counted).map((each) => each.case)).toEqual(["T-21"]);
  });

  it.each(["read", "handoff"])("holds when a riskier write has since been called a %s", async (effect) => {
    const agent = (issue_refund) => ({ tools: { issue_refund }, criteria: { shadow: { cases: 1 } } });
    const { run, configure } = await project([OVERPAID], agent({}));
    configure(agent({ effect }));
    expect(await run("check")).toMatchObject({ code: 1, stdout: expect.stringMatching(/effects +edited/) });
  });

  it.each([{ compare: false }, { effect: "read" }])(
    "never counts an outcome that was erased under %j",
    async (edit) => {
      const agent = (issue_refund) => ({ tools: { issue_refund }, criteria: { shadow: { cases: 1 } } });
      const { run, configure } = await project([OVERPAID], agent({}));
      configure(agent(edit));
      expect((await run("erase", "--case", OVERPAID.case)).code).toBe(0);
      configure(agent({}));
      expect(await run("check")).toMatchObject({ code: 1, stdout: expect.stringMatching(/riskier +1/) });
    },
  );

  it("counts an imported call that ended in an error, unless `failed` says that it did nothing", async () => {
    const errored = (result) => ({ calls: [{ ...refund(640), result, isError: true }], decided: [] });
    const work = [errored("timed out"), errored("declined")];
    const { report } = await project(work, { ...SUPPORT, failed: 'result == "declined"' });
    expect((await report()).json.counts).toMatchObject({ riskier: 1, match: 1 });
  });

  it("warns when the config is no longer the release that it checks", async () => {
    const { run, configure } = await project(GOOD_WORK);
    configure({ ...SUPPORT, release: { model: "another" } });
    expect((await run("check")).stderr).toMatch(/the config no longer matches release \w+ in `model`/);
  });
});
