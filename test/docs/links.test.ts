import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { ROOT } from "../support/scratch.ts";

const PAGES = readdirSync(join(ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

const anchorsOf = (file: string) =>
  [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

it("every link between pages leads somewhere", () => {
  const broken = ["README.md", ...PAGES].flatMap((page) =>
    [...readFileSync(join(ROOT, page), "utf8").matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(
      ([link, path, anchor]) => {
        const target = path ? join(ROOT, dirname(page), path) : join(ROOT, page);
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : [`${page} ${link}`];
      },
    ),
  );
  expect(broken).toEqual([]);
});

it("the README leads to every page", () => {
  const readme = readFileSync(join(ROOT, "README.md"), "utf8");
  expect(PAGES.filter((page) => !readme.includes(`(${page})`))).toEqual([]);
});
