import { randomUUID } from "node:crypto";
import { renameSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import Database from "better-sqlite3";
import pg from "pg";
import { onTestFinished } from "vitest";
import { query } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { AGENT, FhirServer } from "./fhir-server.ts";
import { send, serve, watching } from "./harness.ts";

// One small clinic, kept in each kind of system, so that one table of cases can run on all of them.

export interface Reading {
  ref: string;
  patient?: string;
  value?: number | null;
  /** No contract names it. */
  note?: string;
}

/** Direct access to a system of record. A reading is known by its `ref`. */
export interface Store {
  insert(reading: Reading): Promise<unknown>;
  update(ref: string, changes: Partial<Reading>): Promise<unknown>;
  remove(ref: string): Promise<unknown>;
  /** A write to another table, by the agent's service or by someone else. */
  bill(by?: "other"): Promise<unknown>;
  /** Makes the store unreadable for the watch. */
  break(): Promise<unknown>;
}

/** What the service does with one request: `save` does the right thing. It gives a status, or "drop" for no reply. */
export type Script = (save: () => Promise<unknown>) => Promise<unknown>;

interface Backend {
  store: Store;
  config: object;
  actor: unknown;
  /** The method, path and body of each kind of write. */
  request(kind: "create" | "update" | "remove", reading: Reading): [string, string, unknown?];
  unrouted: [string, string, unknown];
  misfit: [string, string, unknown];
  handle(req: IncomingMessage, body: any): Promise<{ status: number; headers?: object; body?: unknown }>;
  /** The headers of a success that saved nothing. */
  fake?: Record<string, string>;
  /** Makes only the list of changes unreadable, where that can be done. */
  breakFeed?: () => unknown;
}

const SCHEMA = (id: string) => `
  CREATE TABLE readings (id ${id} PRIMARY KEY, ref text NOT NULL, patient text, value integer, note text, author text);
  CREATE INDEX by_ref ON readings (ref);
  CREATE TABLE bills (id ${id} PRIMARY KEY, author text)`;

const VALUES = { patient: "body.patient", value: "body.value" };

function sqlBackend(
  system: string,
  run: (sql: string, values: unknown[]) => Promise<unknown>,
  breakIt: Store["break"],
): Backend {
  const store: Store = {
    insert: ({ ref, patient, value, note }) =>
      run("INSERT INTO readings (ref, patient, value, note) VALUES (?, ?, ?, ?)", [ref, patient, value, note ?? null]),
    update: (ref, changes) =>
      run(
        `UPDATE readings SET ${Object.keys(changes)
          .map((name) => `${name} = ?`)
          .join()} WHERE ref = ?`,
        [...Object.values(changes), ref],
      ),
    remove: (ref) => run("DELETE FROM readings WHERE ref = ?", [ref]),
    bill: (by) => run("INSERT INTO bills (author) VALUES (?)", [by ?? "clerk"]),
    break: breakIt,
  };
  const contracts = [
    {
      write: "POST /readings",
      table: "readings",
      change: "insert",
      key: { ref: "body.ref" },
      values: VALUES,
      closed: true,
    },
    { write: "PUT /readings/:ref", table: "readings", change: "update", key: { ref: "params.ref" }, values: VALUES },
    { write: "DELETE /readings/:ref", table: "readings", change: "delete", key: { ref: "params.ref" } },
  ];
  return {
    store,
    config: { mode: "sql", system, contracts },
    actor: { column: "author", is: "clerk" },
    request: (kind, { ref, ...rest }) =>
      kind === "create"
        ? ["POST", "/readings", { ref, ...rest }]
        : kind === "update"
          ? ["PUT", `/readings/${ref}`, rest]
          : ["DELETE", `/readings/${ref}`],
    unrouted: ["POST", "/bills", {}],
    misfit: ["POST", "/readings", { reference: "r1", amount: 5 }],
    async handle({ method, url }, body) {
      const ref = url!.split("/")[2];
      if (url === "/bills") await store.bill();
      else if (method === "POST") await store.insert({ ref: body.reference, patient: null, value: null, ...body });
      else await (method === "PUT" ? store.update(ref, body) : store.remove(ref));
      return { status: 200 };
    },
  };
}

export async function sqlite(journalMode: "WAL" | "DELETE") {
  const file = join(scratch(), "clinic.db");
  // With no patience at all, any lock that the watch took would fail a write.
  const db = new Database(file, { timeout: journalMode === "WAL" ? 5_000 : 0 });
  onTestFinished(() => void db.close());
  db.exec(`PRAGMA journal_mode = ${journalMode}; PRAGMA synchronous = OFF; ${SCHEMA("integer")}`);
  return sqlBackend(
    file,
    async (sql, values) => db.prepare(sql).run(values),
    async () => renameSync(file, `${file}.moved`),
  );
}

/** The watch gets a role of its own, which can only read. */
export async function postgres(url: string, replication: boolean) {
  const role = `watch_${randomUUID().slice(0, 8)}`;
  await query(url, "DROP TABLE IF EXISTS readings, bills");
  await query(
    url,
    `${SCHEMA("serial")}; CREATE ROLE ${role} LOGIN ${replication ? "REPLICATION" : ""}; GRANT SELECT ON readings, bills TO ${role}`,
  );
  const pool = new pg.Pool({ connectionString: url, max: 16 }).on("error", () => {});
  onTestFinished(() => pool.end());
  const run = (sql: string, values: unknown[]) =>
    pool.query(
      sql.split("?").reduce((text, part, at) => `${text}$${at}${part}`),
      values,
    );
  const lockOut = `ALTER ROLE ${role} NOLOGIN; SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '${role}'`;
  return sqlBackend(url.replace("//postgres@", `//${role}@`), run, async () => {
    for (const statement of lockOut.split(";")) await pool.query(statement);
  });
}

export function observation({ ref, patient, value, note }: Reading) {
  return {
    resourceType: "Observation",
    identifier: [{ value: ref }],
    subject: { reference: `Patient/${patient}` },
    valueInteger: value,
    ...(note && { note: [{ text: note }] }),
  };
}

export async function fhir(has: Partial<FhirServer["has"]> = {}): Promise<Backend> {
  const server = new FhirServer();
  Object.assign(server.has, has);
  const idOf = (ref: string) => server.log.findLast(({ resource }) => resource?.identifier?.[0].value === ref)!.id;
  const store: Store = {
    insert: (reading) => server.route("POST", "Observation", observation(reading)),
    async update(ref, changes) {
      const { body: old } = await server.route("GET", `Observation/${idOf(ref)}`);
      const reading = { ref, patient: old.subject.reference.split("/")[1], value: old.valueInteger, ...changes };
      return server.route("PUT", `Observation/${old.id}`, { ...observation(reading), id: old.id });
    },
    remove: (ref) => server.route("DELETE", `Observation/${idOf(ref)}`),
    bill: (by) => server.route("POST", "Invoice", { resourceType: "Invoice" }, by ? "Practitioner/other" : AGENT),
    break: async () => (server.failing = /./),
  };
  const contracts = [
    { resource: "Observation", identity: ["identifier"], fields: ["subject", "valueInteger"], closed: true },
  ];
  return {
    store,
    config: { mode: "fhir", contracts },
    actor: AGENT,
    request(kind, reading) {
      if (kind === "create") return ["POST", "/R4/Observation", observation(reading)];
      const [id, path] = [idOf(reading.ref), `/R4/Observation/${idOf(reading.ref)}`];
      return kind === "update" ? ["PUT", path, { ...observation(reading), id }] : ["DELETE", path];
    },
    unrouted: ["POST", "/R4/Invoice", { resourceType: "Invoice" }],
    misfit: ["POST", "/R4/Observation", { resourceType: "Patient" }],
    handle: (req, body) => server.answer(req, body),
    fake: { location: "Observation/never-saved/_history/1" },
    breakFeed: () => (server.failing = /^(_history|AuditEvent)/),
  };
}

export async function bodyOf(req: IncomingMessage) {
  const text = Buffer.concat(await req.toArray()).toString();
  return /^[[{]/.test(text) ? JSON.parse(text) : Object.fromEntries(new URLSearchParams(text));
}

export function reply(
  res: ServerResponse,
  { status, headers, body }: { status: number; headers?: object; body?: unknown },
) {
  res
    .writeHead(status, { "content-type": "application/json", ...headers })
    .end(body === undefined ? "" : JSON.stringify(body));
}

/** A backend behind a scripted service, behind a watch. It starts with the readings `old1` and `old2`. */
export async function world(backend: Backend, config: object = {}, options: Parameters<typeof watching>[1] = {}) {
  const { store } = backend;
  for (const ref of ["old1", "old2"]) await store.insert({ ref, patient: "ann", value: 1 });
  const scripts: Script[] = [];
  const upstream = await serve(async (req, res) => {
    const body = await bodyOf(req);
    const script = scripts[Number(req.headers["x-script"])] ?? ((save) => save());
    let answer;
    const outcome = await script(async () => void (answer = await backend.handle(req, body)));
    if (outcome === "drop") return res.destroy();
    return reply(
      res,
      typeof outcome === "number" ? { status: outcome } : (answer ?? { status: 200, headers: backend.fake }),
    );
  });
  const actor = "actor" in config ? { actor: backend.actor } : {};
  const watch = await watching({ upstream, system: `${upstream}/R4`, ...backend.config, ...config, ...actor }, options);
  const call = ([method, path, body]: [string, string, unknown?], script?: Script, headers = {}) =>
    send(watch.url + path, method, body, {
      ...headers,
      ...(script && { "x-script": String(scripts.push(script) - 1) }),
    });
  return {
    ...watch,
    store,
    create: (reading: Reading, script?: Script, headers = {}) =>
      call(backend.request("create", reading), script, headers),
    update: (reading: Reading, script?: Script) => call(backend.request("update", reading), script),
    remove: (ref: string, script?: Script) => call(backend.request("remove", { ref }), script),
    unrouted: () => call(backend.unrouted),
    misfit: () => call(backend.misfit),
    breakFeed: backend.breakFeed,
  };
}

export type World = Awaited<ReturnType<typeof world>>;

/** Every kind of system, in each way that it can be read. `database` gives a new PostgreSQL database. */
export function backends(database: (() => Promise<string>) | undefined): [string, () => Promise<Backend>][] {
  let shared: Promise<string> | undefined;
  const onPostgres: ReturnType<typeof backends> = [
    ["PostgreSQL with logical decoding", async () => postgres(await (shared ??= database!()), true)],
    ["PostgreSQL by snapshots", async () => postgres(await (shared ??= database!()), false)],
  ];
  return [
    ["SQLite in WAL mode", () => sqlite("WAL")],
    ["SQLite with a rollback journal", () => sqlite("DELETE")],
    ...(database ? onPostgres : []),
    ["FHIR with history", () => fhir()],
    ["FHIR with audit events alone", () => fhir({ history: false })],
  ];
}
