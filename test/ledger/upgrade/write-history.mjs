// Writes a ledger with the last release: node write-history.mjs RELEASE LEDGER [unsigned]. It prints the tokens' secrets.
import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";

const [release, url, unsigned] = process.argv.slice(2);
const load = (path) => import(join(release, "dist", `${path}.js`));
const { openGate } = await load("index");
const { Ledger } = await load("ledger/ledger");
const { noteWrite, recordFinding } = await load("ledger/writes");
const { answer } = await load("operations/approvals");
const { erase } = await load("operations/erase");
const { kill } = await load("operations/kill");
const { addOwner } = await load("operations/owners");
const { planPromotion, promote } = await load("operations/promote");
const { issueToken, revokeToken } = await load("operations/tokens");

const gate = await openGate({ config: join(import.meta.dirname, "shadowgate.yaml"), ledger: url });
const support = await gate.agent("support");
await gate.agent("billing");
const ledger = await Ledger.open(url);
const ann = { by: "ann" };

const refund = support.tool("issue_refund", async ({ order_id }, { idempotencyKey }) => {
  const write = await noteWrite(ledger, { agent: "support", method: "POST", path: "/refunds", idempotencyKey });
  const finding = order_id === "refuted" ? "REFUTED" : "CONFIRMED";
  await recordFinding(ledger, write, { finding, recheck: "done", reasons: [] });
  return { id: `re_${order_id}` };
});
const block = support.tool("block_card", () => "blocked");
const handle = (id, amount = 40) => support.runCase({ id }, () => refund({ order_id: id, amount }));

for (const id of ["S-1", "S-2", "S-3"]) {
  await handle(id);
  await support.recordDecision(id, [{ tool: "issue_refund", args: { order_id: id, amount: id === "S-3" ? 50 : 40 } }]);
}
await support.runCase({ id: "S-4" }, () =>
  Promise.all([block({ card: "4" }), support.tool("tip", () => "tipped")({})]),
);
await support.recordDecision("S-4", [
  { tool: "block_card", args: { card: "4" } },
  { tool: "tip", args: {} },
]);
await erase(ledger, support.spec, "S-2", "ann");

if (!unsigned) {
  const { publicKey, privateKey: key } = generateKeyPairSync("ed25519");
  await addOwner(ledger, "support", "ann", publicKey, ann);
  await promote(ledger, await planPromotion(ledger, support.spec, { key, tools: support.spec.liveTools }), { key });
  await handle("paid");
  await handle("refuted");
  await support.runCase({ id: "card" }, () => block({ card: "4000-0000-0000-0002" }));
  await handle("waiting", 400);
  await answer(ledger, "support", `${(await handle("granted", 400)).id}.1`, true, ann);
}
await kill(ledger, "billing", { ...ann, reason: "a drill" });

const valid = await issueToken(ledger, { name: "valid", role: "operator", ...ann });
const revoked = await issueToken(ledger, { name: "revoked", role: "operator", ...ann });
await revokeToken(ledger, "revoked", "ann");
console.log(JSON.stringify({ valid, revoked }));
await Promise.all([gate.close(), ledger.close()]);
