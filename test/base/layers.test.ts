import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, scratch } from "../support/scratch.ts";

const LAYERS = [
  ["cli"],
  ["server"],
  ["operations"],
  ["adapters", "trials", "watch", "importers", "report"],
  ["gate", "assessments"],
  ["ledger", "config"],
  ["policy", "evidence", "rollout", "findings"],
  ["identity"],
  ["base"],
];

/** The planted files that the project's own lint rules refuse. */
function refused(files, rule = "no-restricted") {
  const cwd = scratch({ ...files, ".oxlintrc.json": readFileSync(join(ROOT, ".oxlintrc.json")) });
  const linter = join(ROOT, "node_modules/.bin/oxlint");
  const { status, stdout } = spawnSync(linter, ["--format", "json", "src"], { cwd, encoding: "utf8" });
  expect(status).toBe(1);
  const found = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes(rule));
  return found.map(({ filename }) => filename).sort();
}

it("refuses every import that points up or sideways, and none that points down", () => {
  const folders = LAYERS.flatMap((names, depth) => names.map((name) => ({ name, depth })));
  const imports = folders.flatMap((from) =>
    folders.filter((to) => to !== from).map((to) => ({ from, to, file: `src/${from.name}/uses-${to.name}.ts` })),
  );
  const files = imports.map(({ to, file }) => [file, `export { thing } from "../${to.name}/thing.ts";\n`]);
  const wrong = imports.filter(({ from, to }) => to.depth <= from.depth).map(({ file }) => file);
  expect(refused(Object.fromEntries(files))).toEqual(wrong.sort());
});

it("refuses I/O and the clock in a pure layer", () => {
  const files = {
    "src/policy/io.ts": 'export { readFileSync } from "node:fs";\n',
    "src/rollout/clock.ts": "export const now = Date.now();\n",
  };
  expect(refused(files)).toEqual(Object.keys(files));
});

it("refuses a circle of imports, even of types", () => {
  const files = {
    "src/server/a.ts": 'import type { B } from "./b.ts";\nexport type A = B[];\n',
    "src/server/b.ts": 'import type { A } from "./a.ts";\nexport type B = { a: A };\n',
  };
  expect(refused(files, "no-cycle")).toEqual(Object.keys(files));
});
