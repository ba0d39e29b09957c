import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const TESTS = join(import.meta.dirname, "..");

/** Imports and paths that show a test to need more than its own process and a SQLite file. */
const NEEDS_MORE = [
  /"node:(child_process|http|net)"/,
  /"playwright-core"/,
  /from "(ai|langchain|@langchain\/.*|@openai\/.*|@modelcontextprotocol\/.*|@medplum\/.*)"/,
  /\bdist\/|\/bench\/|\/src\/server\//,
];

/** Suites that use this helper skip where no server was started, so it keeps no file out of the unit group. */
const OPTIONAL = join(TESTS, "support/postgres.ts");

/** A test file and every helper under test/ that it imports, directly or not. */
function withHelpers(file: string) {
  const sources = new Map([[file, readFileSync(file, "utf8")]]);
  for (const [importer, source] of sources) {
    for (const [, path] of source.matchAll(/from "(\.[^"]*)";$/gm)) {
      const helper = join(dirname(importer), path);
      if (helper.startsWith(TESTS) && helper !== OPTIONAL) sources.set(helper, readFileSync(helper, "utf8"));
    }
  }
  return [...sources.values()];
}

/** Whether a test file runs with no child process, server, browser, agent framework or build. */
export function isUnitTest(file: string) {
  return !withHelpers(file).some((source) => NEEDS_MORE.some((pattern) => pattern.test(source)));
}

/** The files of `npm run test:unit`. */
export function unitTests() {
  return readdirSync(TESTS, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".test.ts"))
    .map((path) => join(TESTS, path))
    .filter(isUnitTest);
}
