import { expect, it } from "vitest";
import { shadowgate, startNode } from "../support/cli.ts";
import { projectFrom } from "../support/docs.ts";

it("the README's first agent pays nothing, and holds at one case of twenty", async () => {
  const cwd = projectFrom("README.md");
  expect(await startNode(["first.mjs"], { cwd }).exited).toMatchObject({ code: 0, stdout: "", stderr: "" });
  expect(await shadowgate(["check"], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^HOLD[^]*cases +1 +at least 20/),
  });
});
