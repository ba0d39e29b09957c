import { join } from "node:path";
import { openBare } from "../support/bare.mjs";
import { atMost, formatTime, interleave, timed } from "../support/measure.mjs";
import { openRefunds } from "../support/refunds.mjs";

const INSERTS = 4_000;

export default async function shadow({ dir }) {
  const refunds = await openRefunds(join(dir, "shadow.db"), false);
  const bare = await openBare(join(dir, "shadow-bare.db"), false);
  const inserts = () => {
    for (let n = 0; n < INSERTS; n++) void bare.insert();
  };
  const result = await interleave(
    { action: () => refunds.runs(100), "among 64": () => refunds.runs(128, 64), insert: () => timed(INSERTS, inserts) },
    11,
  );
  await Promise.all([refunds.close(), bare.close()]);
  const detail = (name) => [name, "insert"].map((each) => formatTime(result.time(each))).join("; ");
  return [
    atMost("a shadow action on SQLite, over one insert", result.ratio("action", "insert"), 4, detail("action")),
    atMost("the same among 64 concurrent cases", result.ratio("among 64", "insert"), 3, detail("among 64")),
  ];
}
