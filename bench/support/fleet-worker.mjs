import { openBare } from "./bare.mjs";
import { ACTIONS_PER_RUN, openRefunds } from "./refunds.mjs";

const [ledgerUrl, bareUrl] = process.argv.slice(2);
const refunds = await openRefunds(ledgerUrl, false);
const bare = await openBare(bareUrl, false);

process.on("message", async ({ work, count }) => {
  if (work === "actions") await refunds.runs(count / ACTIONS_PER_RUN);
  else for (let n = 0; n < count; n++) await bare.insert();
  process.send("done");
});
process.send("ready");
