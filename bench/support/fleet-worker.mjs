import { openBare } from "./bare.mjs";
import { ACTIONS_PER_RUN, openRefunds } from "./refunds.mjs";

const [ledgerUrl, bareUrl] = process.argv.slice(2);
const atOnce = Number(process.argv[4]);
const refunds = await openRefunds(ledgerUrl, false);
const connections = [];
while (connections.length < atOnce) connections.push(await openBare(bareUrl, false));

async function insert(bare, count) {
  for (let n = 0; n < count; n++) await bare.insert();
}

process.on("message", async ({ work, count }) => {
  if (work === "actions") await refunds.runs(count / ACTIONS_PER_RUN, atOnce);
  else await Promise.all(connections.map((bare) => insert(bare, count / atOnce)));
  process.send("done");
});
process.send("ready");
