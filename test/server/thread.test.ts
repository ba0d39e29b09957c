import { join } from "node:path";
import { expect, it } from "vitest";
// A thread starts compiled code.
import { Thread } from "../../dist/server/thread.js";
import { scratch } from "../support/scratch.ts";

const SEARCH = { agent: "support", limit: 1 };

it("a thread that cannot open the ledger says so by its code, each time", async () => {
  const thread = new Thread({ ledger: scratch() });
  for (const _ of [1, 2])
    await expect(thread.run("search", SEARCH)).rejects.toMatchObject({ code: "ledger_unavailable" });
});

it("a thread that was stopped is not started again", async () => {
  const thread = new Thread({ ledger: join(scratch(), "ledger.db") });
  await thread.stop();
  await expect(thread.run("search", SEARCH)).rejects.toThrow("the thread was stopped");
});
