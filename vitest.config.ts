import { join, relative } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { isUnitTest, unitTests } from "./test/support/groups.ts";

// From Node 22 on, the workers and the processes that they start then compile each module only once.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, "node_modules/.cache/node");

/** Starts the slow files first, so that one worker is not left with a long file while the other has nothing to do. */
class UnitTestsLast extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const sorted = await super.sort(files);
    const quick = sorted.filter((file) => isUnitTest(file.moduleId));
    return [...sorted.filter((file) => !quick.includes(file)), ...quick];
  }
}

const everything = () => ({
  include: ["test/**/*.test.ts"],
  globalSetup: ["test/support/servers.ts"],
  sequence: { sequencer: UnitTestsLast },
});

const unit = () => ({
  include: unitTests().map((file) => relative(import.meta.dirname, file)),
  provide: { unitOnly: true },
  // Loading the source anew for each file would take longer than the tests do. `npm test` runs them isolated.
  isolate: false,
});

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "unit" ? unit() : everything()),
    setupFiles: ["test/support/setup.ts"],
    // Many tests start real processes and servers. No test measures time, so these only end a hang.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
}));
