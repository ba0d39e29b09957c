import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { atMost, CLI, interleave, node, timed } from "../support/measure.mjs";
import { CONFIG, openRefunds } from "../support/refunds.mjs";

export default async function kill({ dir }) {
  const refunds = await openRefunds(join(dir, "kill.db"), true);
  await refunds.runs(50);
  writeFileSync(join(dir, "kill.yaml"), JSON.stringify({ ...CONFIG, ledger: "kill.db" }));
  const result = await interleave(
    {
      kill: () => timed(1, () => node([CLI, "kill", "--config", join(dir, "kill.yaml")])),
      "node -e 0": () => timed(1, () => node(["-e", "0"])),
    },
    21,
  );
  await assert.rejects(refunds.runs(1), /handed_back/);
  await refunds.close();
  return [atMost("`shadowgate kill`, over `node -e 0`", result.ratio("kill", "node -e 0"), 5, result.summary)];
}
