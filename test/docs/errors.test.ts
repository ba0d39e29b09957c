import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { FAULT_CODES, HALT_CODES } from "../../src/base/verdict.ts";
import { ROOT } from "../support/scratch.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const membersOf = (type: string, path: string) =>
  [...new RegExp(`type ${type} =([^]*?);\n`).exec(read(path))![1].matchAll(/\| "(\w+)"/g)].map((match) => match[1]);

it("the docs have a row for every error code, and for no other", () => {
  const codes = [
    ...FAULT_CODES,
    ...HALT_CODES,
    ...membersOf("VerdictCode", "src/base/verdict.ts"),
    ...membersOf("ErrorCode", "src/base/errors.ts"),
  ];
  const rows = [...read("docs/errors.md").matchAll(/^\| `(\w+)`/gm)].map((match) => match[1]);
  expect(new Set(rows)).toEqual(new Set(codes));
});
