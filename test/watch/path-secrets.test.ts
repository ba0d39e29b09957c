import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { draftSql } from "../../src/findings/draft/sql.ts";
import { SafeFormatter } from "../../src/findings/wording/formatter.ts";
import { latestWrites } from "../../src/ledger/streams/writes.ts";
import { erase } from "../../src/operations/erase.ts";
import { Journal } from "../../src/watch/results/journal.ts";
import { A17, liveSupport } from "../gate/live-support.ts";
import { onBothLedgers, rawSql } from "../support/ledgers.ts";
import { sqliteWith, sqlService } from "./support/sql-service.ts";

const bytes = (seed: string | number, length = 32) =>
  createHash("sha256").update(`invented ${seed}`).digest().subarray(0, length);
const HEX = bytes(1).toString("hex");
const TOKEN = bytes(2).toString("base64url");
const JWT = ['{"alg":"HS256"}', '{"sub":"1"}', bytes(3)]
  .map((part) => Buffer.from(part).toString("base64url"))
  .join(".");
const UUID = "0b9c7c1e-5f0a-4c57-9d53-0c1f6f1b2a10";

const shown = (path: string, formatter = new SafeFormatter([])) => formatter.path(path).text;

describe("a recorded path", () => {
  it.each([
    [`/invitations/${HEX}/accept`, "/invitations/[redacted]/accept"],
    [`/${HEX.toUpperCase()}`, "/[redacted]"],
    [`/hooks/${TOKEN}.json`, "/hooks/[redacted]"],
    [`/sessions/${JWT}`, "/sessions/[redacted]"],
    [`/services/T0001/B0002/${"X".repeat(24)}`, "/services/T0001/B0002/[redacted]"],
    [`/bot12345:${TOKEN}/sendMessage`, "/[redacted]/sendMessage"],
    [`/hooks/${UUID}-${HEX}`, "/hooks/[redacted]"],
    [`/hooks/${encodeURIComponent(bytes(4).toString("base64"))}`, "/hooks/[redacted]"],
    [`/hooks/${Buffer.from(TOKEN).toString("hex").replace(/../g, "%$&")}`, "/hooks/[redacted]"],
    [`/hooks/${Buffer.from(TOKEN).toString("hex").replace(/../g, "%25$&")}`, "/hooks/[redacted]"],
    [`/hooks/${"1234567890".repeat(3)}`, "/hooks/[redacted]"],
    ["/orders/42;jsessionid=abc/refunds", "/orders/42/refunds"],
    ["/orders/42%3Bsid=abc", "/orders/42"],
    ["/orders/api_key%3Dabc", "/orders/[redacted]"],
    ["/otp/493817", "/otp/[redacted]"],
    [`/password-reset/${UUID}`, "/password-reset/[redacted]"],
  ])("hides the secret in %s", (path, expected) => expect(shown(path)).toBe(expected));

  it.each([
    "/v2/orders/1234567890123456789/refunds",
    `/orders/${UUID}/lines/${UUID.toUpperCase()}.json`,
    `/tokens/${UUID}`,
    "/oauth2/token/refresh",
    "/invoices/INV-2024-000017/markAsPaidInFull",
    "/orders/ORD-7F3K9Q2M/INV202400001234567",
    "/days/2024-01-31T10:00:00Z/internationalization-settings_v2",
    "/fhir/MedicationAdministration/example-patient-001/$everything",
    "/notes/caf%C3%A9%20du%20coin/%zz",
  ])("keeps %s", (path) => expect(shown(path)).toBe(path));

  it("keeps a FHIR server's ids whatever their shape, and no other random segment", () => {
    const path = `/Patient/${HEX}/_history/${HEX}`;
    expect(shown(`/${TOKEN}${path}`, new SafeFormatter([], "fhir"))).toBe(`/[redacted]${path}`);
  });

  it.each(["hex", "base64url", "base64"] as const)("hides each of 2,000 tokens of 128 bits in %s", (encoding) => {
    const tokens = Array.from({ length: 2_000 }, (_, seed) => encodeURIComponent(bytes(seed, 16).toString(encoding)));
    expect(tokens.filter((token) => shown(`/${token}`) !== "/[redacted]")).toEqual([]);
  });
});

it("a token that a contract reads from the path is compared, and shown nowhere", async () => {
  const contracts = [
    {
      write: "POST /invites/:code",
      table: "uses",
      change: "insert",
      key: { n: "body.n" },
      values: { code: "params.code" },
    },
  ];
  const service = await sqlService(sqliteWith("CREATE TABLE uses (n integer PRIMARY KEY, code text)"), { contracts });
  const uses = [
    [HEX, HEX],
    [TOKEN, JWT],
    ["7;sid=invented", "7;sid=invented"],
    ["spring", "spring"],
  ];
  for (const [n, [sent, stored]] of uses.entries()) {
    await service.write(`POST /invites/${sent}`, { n }, `INSERT INTO uses VALUES (${n}, '${stored}')`);
    await service.settled();
  }
  const { writes } = service.report();
  expect(writes.map(({ finding, fields }) => [finding, fields[1].sent])).toEqual([
    ["CONFIRMED", "[redacted]"],
    ["REFUTED", "[redacted]"],
    ["CONFIRMED", "[redacted]"],
    ["CONFIRMED", '"spring"'],
  ]);
  await service.journal.flush();
  const kept = JSON.stringify([writes, await rawSql(service.ledger.location, "SELECT * FROM events")]);
  for (const secret of [HEX, TOKEN, JWT, "invented"]) expect(kept).not.toContain(secret);
});

it("a draft makes a parameter of each secret, and names none after one", () => {
  const letters = "qZxWvKpLmNbTrYsDfGhJ";
  const request = {
    method: "POST",
    segments: [letters, "7", "cart;sid=abc"],
    query: "",
    headers: new Map(),
    body: { v: "a" },
  };
  const changes: any = [{ table: "t", id: "[1]", identity: ["id"], after: { id: 1, v: "a" } }];
  expect(draftSql([{ request, changes }], new SafeFormatter([])).contracts).toMatchObject([
    { write: "POST /:step1/:step2/:step3" },
  ]);
});

onBothLedgers("the journal of a watch", (newLedger) => {
  async function started() {
    const live = await liveSupport(await newLedger());
    const printed: string[] = [];
    const onFinding = ({ path, judgement }) => void printed.push(JSON.stringify([path, judgement]));
    const journal = new Journal({ ledger: live.ledger, agent: "support", onFinding, warn: expect.unreachable });
    const stored = async () => JSON.stringify(await rawSql(live.url, "SELECT * FROM events"));
    return { ...live, journal, printed, stored };
  }

  it("takes a path's secret out of a reason that quotes it, even cut short", async () => {
    const { journal, ledger, printed } = await started();
    const entry = journal.note("POST", new SafeFormatter([]).path(`/hooks/${TOKEN}`), undefined);
    const reasons = [`invalid input "${TOKEN}"`, `cannot read ${TOKEN.slice(0, 20)}`];
    journal.record(entry, { finding: "UNCERTAIN", reasons, comparisons: [] }, "off");
    await journal.flush();
    expect(await ledger.read(() => latestWrites(ledger, "support", 1))).toMatchObject([
      { path: "/hooks/[redacted]", reasons: ['invalid input "[redacted]"', "cannot read [redacted]"] },
    ]);
    expect(printed.join()).not.toContain(TOKEN.slice(0, 8));
  });

  it("neither stores, prints nor reports a case that is erased before its recheck", async () => {
    const { agent, journal, ledger, printed, stored } = await started();
    const found = { finding: "CONFIRMED", reasons: ["paid to invented-payee"], comparisons: [] } as const;
    const refund = agent.tool("issue_refund", (_, { idempotencyKey }) => {
      for (const recheck of ["pending", "off"] as const)
        journal.record(
          journal.note("POST", new SafeFormatter([]).path("/invented-payee"), idempotencyKey),
          found,
          recheck,
        );
    });
    await agent.runCase({ id: "T-1" }, () => refund(A17));
    await journal.flush();
    expect(await stored()).toContain("invented-payee");

    await erase(ledger, agent.spec, "T-1", "ann");
    journal.record(journal.entries[0], found, "done");
    await journal.flush();
    expect(printed).toHaveLength(3);
    expect(JSON.stringify([await stored(), printed[2], journal.entries])).not.toContain("invented-payee");
  });
});
