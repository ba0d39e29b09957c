import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT, scratch } from "./scratch.ts";

/** The fenced blocks of one language in a page, such as `docs/gate.md`. */
export function blocksOf(page: string, language: string) {
  const fences = readFileSync(join(ROOT, page), "utf8").matchAll(/^```(\w*)\n([^]*?)^```$/gm);
  return [...fences].filter((fence) => fence[1] === language).map((fence) => fence[2]);
}

/** A scratch folder in which `shadowgate` can be imported, holding each block that names its file in a first comment. */
export function projectFrom(...pages: string[]) {
  const blocks = pages.flatMap((page) => [...blocksOf(page, "yaml"), ...blocksOf(page, "js")]);
  const named = blocks.map((block) => [/^(?:#|\/\/) (\S+\.\w+)\n/.exec(block)?.[1], block]).filter(([name]) => name);
  const dir = scratch(Object.fromEntries(named));
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(ROOT, join(dir, "node_modules/shadowgate"));
  return dir;
}
