import { expect, it } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { shadowgate } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";

const run = (line: string) => shadowgate(line.split(" "), { cwd: scratch() });

it.for(["--version", "-V", "status --version"])("`%s` prints the version and nothing else", async (line) => {
  expect(await run(line)).toMatchObject({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
});

it.for([
  ["--help", "Usage: shadowgate [options] [command]"],
  ["help kill", "Usage: shadowgate kill"],
  ["kill --help", "Usage: shadowgate kill"],
])("`%s` prints the usage and succeeds", async ([line, usage]) => {
  expect(await run(line)).toMatchObject({ code: 0, stdout: expect.stringContaining(usage), stderr: "" });
});

it.for(["--config", "kill --agent"])("`%s` says that the flag lacks its value, with no stack trace", async (line) => {
  expect(await run(line)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/^error: option '--\w+ <\w+>' argument missing\nhelp: see `shadowgate --help`\n$/),
  });
});
