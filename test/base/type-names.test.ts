import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { groupBy } from "../../src/base/group.ts";
import { ROOT, scratch } from "../support/scratch.ts";

const DECLARATION = /^export (?:declare |abstract )*(?:interface|type|class|enum) (\w+)/gm;

/** Each type name that more than one file under a folder declares and exports, with those files. */
function repeatedTypeNames(folder: string) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
  const declared = files.sort().flatMap((file) => {
    const matches = readFileSync(join(folder, file), "utf8").matchAll(DECLARATION);
    return [...new Set(Array.from(matches, ([, name]) => name))].map((name) => ({ name, file }));
  });
  return [...groupBy(declared, ({ name }) => name)]
    .filter(([, places]) => places.length > 1)
    .map(([name, places]) => `${name}: ${places.map(({ file }) => file).join(", ")}`);
}

it("no two source files export a type of the same name", () => {
  expect(repeatedTypeNames(join(ROOT, "src"))).toEqual([]);
});

it("finds a repeated name whatever kind of type it is, and passes over private types and re-exports", () => {
  const folder = scratch({
    "a.ts": "export interface Row {}\nexport class Feed {}\nexport type Cell = string;\n",
    "inner/b.ts": "export type Row<T> = T[];\nexport abstract class Feed {}\n",
    "c.ts": 'interface Cell {}\nexport type { Row } from "./a.ts";\n',
  });
  expect(repeatedTypeNames(folder)).toEqual(["Row: a.ts, inner/b.ts", "Feed: a.ts, inner/b.ts"]);
});
