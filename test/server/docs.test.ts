import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { CLI } from "../support/cli.ts";
import { blocksOf, projectFrom } from "../support/docs.ts";
import { program } from "../support/needs.ts";
import { startServer } from "./support.ts";

const PAGE = "docs/api.md";

it.skipIf(!program("curl"))("the page on the API works as written, with the library and by hand", async () => {
  const cwd = projectFrom(PAGE);
  const { url } = await startServer(cwd);
  const env = { ...process.env, GATE_URL: url, no_proxy: "127.0.0.1" };
  const script = blocksOf(PAGE, "sh").join("").replaceAll("npx shadowgate", `"${process.execPath}" "${CLI}"`);
  const { stdout } = await promisify(execFile)("sh", ["-ec", script], { cwd, env });
  expect(stdout.replaceAll(/[0-9a-z]{21}/g, "RUN")).toBe(`shadow refunded\n${blocksOf(PAGE, "text")[0]}`);
});
