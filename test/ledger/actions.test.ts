import { expect, it } from "vitest";
import { readActions } from "../../src/ledger/queries/actions.ts";
import { failure, liveSupport } from "../gate/live-support.ts";
import { onBothLedgers } from "../support/ledgers.ts";

onBothLedgers("searching actions", (newLedger) => {
  it("finds exactly those that fit each filter, newest first, across pages", async () => {
    const { agent, ledger, tool } = await liveSupport(await newLedger());
    const made: any[] = [];
    for (const id of ["T-1", "T-2", "T-3"]) {
      await agent.runCase({ id, observe: true }, async () => {
        for (let n = 0; n < 90; n++) {
          const [name, verdict] = [
            ["lookup_order", "allowed"],
            ["deny_request", "simulated"],
            ["unlisted", "blocked"],
          ][n % 3];
          await failure(tool(name)({ n: made.push({ n: made.length + 1, case: id, tool: name, verdict }) }));
        }
      });
    }
    const find = async (filter) => {
      const found: unknown[] = [];
      for await (const { action } of readActions(ledger, "support", filter)) found.push((action.args as any).n);
      return found;
    };
    for (const filter of [{}, { tool: "deny_request" }, { verdict: "blocked" }, { case: "T-2", verdict: "allowed" }]) {
      const fits = made.filter((each) => Object.entries(filter).every(([key, value]) => each[key] === value));
      expect(await find({ ...filter, release: agent.release, since: 1 })).toEqual(fits.map(({ n }) => n).reverse());
      expect(await find({ ...filter, release: "another" })).toEqual([]);
    }
  });
});
