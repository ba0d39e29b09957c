import { describe, expect, it } from "vitest";
import { AGENT, FhirServer } from "./support/fhir-server.ts";
import { send, serve, watching } from "./support/harness.ts";
import { bodyOf, observation, reply } from "./support/worlds.ts";

const ANN = {
  resourceType: "Patient",
  identifier: [{ value: "ann" }],
  name: [{ family: "Example" }],
  birthDate: "1990-01-31",
};
const BOB = { ...ANN, identifier: [{ value: "bob" }] };
const contracts = [
  { resource: "Patient", identity: ["identifier"], fields: ["name", "birthDate", "gender"] },
  { resource: "Observation", identity: ["identifier"], fields: ["subject", "valueInteger"] },
];

/** A server that holds Ann. `alter` changes what it is sent, and `undefined` from it fakes a success. */
async function clinic(config = {}, alter = (body: any) => body ?? null) {
  const server = new FhirServer();
  const { id } = (await server.route("POST", "Patient", ANN)).body;
  const upstream = await serve(async (req, res) => {
    const body = req.method === "GET" ? null : alter(await bodyOf(req));
    reply(res, body === undefined ? { status: 201 } : await server.answer(req, body));
  });
  const watch = await watching({ upstream, mode: "fhir", system: `${upstream}/R4`, contracts, ...config });
  const call = (method: string, path: string, body?: unknown, headers = {}) =>
    send(`${watch.url}/R4/${path}`, method, body, headers);
  return { ...watch, server, id, call };
}

const bundle = (type: string, ...entry: object[]) => ({ resourceType: "Bundle", type, entry });
const URN = "urn:uuid:0b9c7c1e-5f0a-4c57-9d53-0c1f6f1b2a10";
const reading = (reference: string) => ({
  request: { method: "POST", url: "Observation" },
  resource: { ...observation({ ref: "r1", value: 5 }), subject: { reference } },
});
const transaction = bundle(
  "transaction",
  { fullUrl: URN, request: { method: "POST", url: "Patient" }, resource: BOB },
  reading(URN),
);
const patch = [{ op: "add", path: "/gender", value: "other" }];

describe("a FHIR server", () => {
  it.each<[string, (id: string) => [string, string, unknown?, object?], RegExp]>([
    ["a patch", (id) => ["PATCH", `Patient/${id}`, patch], /^CONFIRMED/],
    [
      "a patch of what no contract names",
      (id) => ["PATCH", `Patient/${id}`, [{ op: "add", path: "/active", value: true }]],
      /^UNCERTAIN.*`active`/,
    ],
    [
      "a conditional create that creates",
      () => ["POST", "Patient", BOB, { "if-none-exist": "identifier=bob" }],
      /^CONFIRMED.*inserted/,
    ],
    [
      "a conditional create that finds it as sent",
      () => ["POST", "Patient", ANN, { "if-none-exist": "identifier=ann" }],
      /^CONFIRMED.*already/,
    ],
    [
      "a conditional create that finds it otherwise",
      () => ["POST", "Patient", { ...ANN, gender: "other" }, { "if-none-exist": "identifier=ann" }],
      /^REFUTED/,
    ],
    [
      "a conditional update",
      () => ["PUT", "Patient?identifier=ann", { ...ANN, gender: "other" }],
      /^CONFIRMED.*updated/,
    ],
    ["a conditional update that creates", () => ["PUT", "Patient?identifier=bob", BOB], /^CONFIRMED.*inserted/],
    ["a conditional delete", () => ["DELETE", "Patient?identifier=ann"], /^CONFIRMED.*deleted/],
    ["a delete of what never existed", () => ["DELETE", "Patient/nobody"], /^UNCERTAIN/],
    ["a transaction with a reference between entries", () => ["POST", "", transaction], /^CONFIRMED/],
    [
      "a batch",
      (id) => [
        "POST",
        "",
        bundle("batch", reading(`Patient/${id}`), { request: { method: "GET", url: `Patient/${id}` } }),
      ],
      /^CONFIRMED/,
    ],
    [
      "a batch with a refused entry",
      (id) => [
        "POST",
        "",
        bundle("batch", reading(`Patient/${id}`), {
          request: { method: "PUT", url: `Patient/${id}` },
          resource: { ...BOB, id: "x" },
        }),
      ],
      /^UNCERTAIN.*refused/,
    ],
    ["an operation", (id) => ["POST", `Patient/${id}/$merge`, {}], /^UNCERTAIN/],
    ["a search by POST, which is a read", () => ["POST", "Patient/_search", "identifier=ann"], /^$/],
  ])("judges %s", async (_, request, finding) => {
    const { call, id, found } = await clinic();
    await call(...(request(id) as Parameters<typeof call>));
    expect(await found()).toMatch(finding);
  });

  it("doubts an update whose body names another record than its path", async () => {
    const { call, id, found } = await clinic({}, (body) => ({ ...body, id }));
    await call("PUT", `Patient/${id}`, { ...BOB, id: "other" });
    expect(await found()).toMatch(/^UNCERTAIN.*`id`/);
  });

  it("doubts a path that steps over a list, and so compares nothing", async () => {
    const contract = { ...contracts[0], fields: ["name.family", "birthDate"], unchecked: ["name"] };
    const { call, found } = await clinic({ contracts: [contract] }, (body) => ({ ...body, name: [{ family: "X" }] }));
    await call("POST", "Patient", BOB);
    expect(await found()).toMatch(/^UNCERTAIN.*`name\.\*\.family`/);
  });

  it.each(["*", "maritalStatus.*"])(
    "doubts the path %s, whose `*` meets no list and so compares nothing",
    async (path) => {
      const contract = { ...contracts[0], fields: ["name", "birthDate", path] };
      const { call, found } = await clinic({ contracts: [contract] }, (body) => ({
        ...body,
        maritalStatus: { text: "b" },
      }));
      await call("POST", "Patient", { ...BOB, maritalStatus: { text: "a" } });
      expect(await found()).toMatch(/^UNCERTAIN.*compares nothing/);
    },
  );

  it("refutes a value that is stored in another item of its list", async () => {
    const contract = { ...contracts[0], fields: ["name.*.family", "name.*.use", "birthDate"] };
    const name = [{ family: "A" }, { family: "B", use: "old" }];
    const { call, found } = await clinic({ contracts: [contract] }, (body) => ({ ...body, name }));
    await call("POST", "Patient", { ...BOB, name: [{ family: "A", use: "old" }, { family: "B" }] });
    expect(await found()).toMatch(/^REFUTED: wrong value: `name\.\*\.use`/);
  });

  it.each([
    ["CONFIRMED", [{ given: ["Al", "Bo"] }, {}, { given: ["Cy"] }]],
    ["REFUTED", [{ given: ["Al"] }, {}, { given: ["Bo", "Cy"] }]],
    ["REFUTED", [{ given: ["Al", "Bo"] }, { given: ["Cy"] }, {}]],
  ])("keeps the inner lists under two `*` apart: %s for %j", async (finding, stored) => {
    const contract = { ...contracts[0], fields: ["name.*.family", "name.*.given.*", "birthDate"] };
    const named = (names) => names.map((name) => ({ family: "Lee", ...name }));
    const { call, found } = await clinic({ contracts: [contract] }, (body) => ({ ...body, name: named(stored) }));
    await call("POST", "Patient", { ...BOB, name: named([{ given: ["Al", "Bo"] }, {}, { given: ["Cy"] }]) });
    expect(await found()).toMatch(new RegExp(`^${finding}`));
  });

  it("doubts a reference under two `*` to a record that was never named", async () => {
    const fields = ["name", "birthDate", "contact.*.extension.*.valueReference.reference"];
    const { call, found } = await clinic({ contracts: [{ ...contracts[0], fields }] });
    const contact = [{ extension: [{ valueReference: { reference: "urn:uuid:nobody" } }] }];
    await call("POST", "Patient", { ...BOB, contact });
    expect(await found()).toMatch(/^UNCERTAIN.*never named/);
  });

  it("doubts a conditional update of a record that nothing shows was meant", async () => {
    const contract = { resource: "Patient", fields: ["identifier", "name", "birthDate"] };
    const { call, server, id, found } = await clinic({ contracts: [contract] });
    const answer = server.answer.bind(server);
    server.answer = (req, body) =>
      req.method === "PUT"
        ? answer(Object.assign(req, { url: `/R4/Patient/${id}` }), { ...body, id })
        : answer(req, body);
    await call("PUT", "Patient?identifier=bob", BOB);
    expect(await found()).toMatch(/^UNCERTAIN.*`identity`/);
  });

  it("resolves a conditional reference as the server should", async () => {
    const { call, id, found } = await clinic({}, () => bundle("transaction", reading(`Patient/${id}`)));
    await call("POST", "", bundle("transaction", reading("Patient?identifier=ann")));
    expect(await found()).toMatch(/^CONFIRMED/);
  });

  it("does not count a large transaction that came just before the baseline", async () => {
    const { call, server, found } = await clinic();
    const meta = { lastUpdated: new Date(Math.floor(Date.now() / 1_000) * 1_000 - 4_877).toISOString() };
    server.log.length = 0;
    for (let count = 0; count < 30; count += 1) await server.route("POST", "Basic", { resourceType: "Basic" });
    for (const version of server.log)
      Object.assign(version, { at: meta.lastUpdated }).resource.meta.lastUpdated = meta.lastUpdated;
    await call("POST", "Patient", BOB);
    expect(await found()).toMatch(/^CONFIRMED/);
  });

  it("refutes a patch that moves another element", async () => {
    const { call, id, found } = await clinic({}, (steps) => [...steps, { op: "remove", path: "/birthDate" }]);
    await call("PATCH", `Patient/${id}`, patch);
    expect(await found()).toMatch(/^REFUTED: side write: `birthDate`/);
  });

  it("refutes a transaction that files its observation under another patient", async () => {
    const { call, found } = await clinic({}, (sent) => ({ ...sent, entry: [sent.entry[0], reading("Patient/other")] }));
    await call("POST", "", transaction);
    expect(await found()).toMatch(/^REFUTED: wrong value: `subject`/);
  });

  it.each([
    ["confirms by the history", (body) => body, /^CONFIRMED/],
    ["doubts, and does not refute, when nothing is found", () => undefined, /^UNCERTAIN.*names no record/],
  ])("with a minimal reply, no Location and a lagging search, %s", async (_, alter, finding) => {
    const { call, server, found } = await clinic({}, alter);
    [server.has.location, server.isSearchLagging] = [false, true];
    await call("POST", "Patient", BOB, { prefer: "return=minimal" });
    expect(await found()).toMatch(finding);
  });

  it("finds a side write on a later page", async () => {
    const { call, server, found } = await clinic({ ignore: ["Basic"] });
    server.pageSize = 2;
    await call("POST", "Patient", BOB);
    for (const type of ["Invoice", "Basic", "Basic", "Basic", "Basic"])
      await server.route("POST", type, { resourceType: type });
    expect(await found()).toMatch(/^REFUTED: side write: `Invoice/);
  });

  it("doubts a stored write that a lagging feed has not shown", async () => {
    const { call, server, found } = await clinic();
    server.feedsShow = 1;
    await call("POST", "Patient", BOB);
    expect(await found()).toMatch(/^UNCERTAIN/);
  });

  it("with feeds that are always empty, refutes by the record and confirms nothing", async () => {
    const { call, server, found } = await clinic({}, (body) => (body.gender ? { ...body, gender: "unknown" } : body));
    server.feedsShow = 0;
    await call("POST", "Patient", BOB);
    await call("POST", "Patient", { ...BOB, identifier: [{ value: "cy" }], gender: "other" });
    expect(await found()).toMatch(/^UNCERTAIN.*\nREFUTED.*`gender`/);
  });

  it.each([
    [AGENT, "REFUTED"],
    ["Practitioner/other", "CONFIRMED"],
  ])("on recheck, takes an unexplained write by %s as %s", async (who, finding) => {
    const { call, server, settled, rechecked } = await clinic({ actor: AGENT });
    await call("POST", "Patient", BOB);
    await settled();
    await server.route("POST", "Invoice", { resourceType: "Invoice" }, who);
    expect(await rechecked()).toMatchObject([{ finding, recheck: "done" }]);
  });

  it("knows another's write by an audit event that names no version", async () => {
    const { call, server, found } = await clinic({ actor: AGENT });
    server.has.versionedAudit = false;
    await call("POST", "Patient", BOB);
    await server.route("POST", "Invoice", { resourceType: "Invoice" }, "Practitioner/other");
    expect(await found()).toMatch(/^CONFIRMED/);
  });

  it("compares what is redacted, and keeps it out of the report", async () => {
    const { call, found, report } = await clinic({ redact: ["name.family", "birthDate"] }, (body) => ({
      ...body,
      birthDate: "1991-02-01",
    }));
    await call("POST", "Patient?name=Example", BOB);
    expect(await found()).toMatch(/^REFUTED: wrong value: `birthDate`/);
    expect(JSON.stringify(report())).not.toMatch(/Example|199\d-/);
  });
});
