import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { expect, it } from "vitest";
import { stringify } from "yaml";
import { buildProgram } from "../../src/cli/program.ts";
import { served } from "../server/support.ts";
import { ROOT } from "../support/scratch.ts";
import { declarationsOf } from "./declarations.ts";

// What these snapshots hold has been promised to users. Update one (`vitest -u`) to add to it, and never to take away.

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const commandsOf = (command: Command): Command[] => [command, ...command.commands.flatMap(commandsOf)];
const nameOf = (command: Command) => (command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name());

it("the exports and their types are as recorded", async () => {
  const seen = new Set<string>();
  const entries = Object.entries<any>(JSON.parse(read("package.json")).exports).filter(([, target]) => target.types);
  const sections = entries.map(([subpath, { types }]) => {
    const { exported, declarations } = declarationsOf(join(ROOT, types));
    const fresh = declarations.filter((text) => !seen.has(text) && seen.add(text));
    return `// shadowgate${subpath.slice(1)} exports ${exported.join(", ")}\n\n${fresh.join("")}`;
  });
  await expect(sections.join("\n")).toMatchFileSnapshot("__snapshots__/api.txt");
});

it("the commands and their flags are as recorded", async () => {
  const helps = commandsOf(await buildProgram([])).map((command) =>
    command.configureHelp({ helpWidth: 120, showGlobalOptions: false }).helpInformation(),
  );
  await expect(helps.join("\n")).toMatchFileSnapshot("__snapshots__/help.txt");
});

it("the OpenAPI document is as recorded", async () => {
  const { paths, components } = (await (await served()).server.as()("GET /openapi.json")).body;
  await expect(stringify({ paths, components })).toMatchFileSnapshot("__snapshots__/openapi.yaml");
});

it("the docs list every command, and name every flag", async () => {
  const docs = readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => read(`docs/${name}`))
    .join("\n");
  const commands = commandsOf(await buildProgram([]));
  const runnable = commands.filter((command) => command.parent && command.commands.length === 0);
  expect(
    runnable.map(nameOf).filter((name) => !read("docs/commands.md").includes(name.replace("shadowgate ", "`"))),
  ).toEqual([]);

  const flags = commands.flatMap(({ options }) => options.map(({ long }) => long!));
  expect(flags.filter((word) => !new RegExp(`${word}\\b`).test(docs))).toEqual([]);
});
