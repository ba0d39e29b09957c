import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { serverUser, startCluster } from "../../bench/support/cluster.mjs";
import { Ledger } from "../../src/ledger/ledger.ts";
import { select, sql } from "../../src/ledger/stores/store.ts";
import { program } from "../support/needs.ts";
import { hasPostgres, newDatabase, query } from "../support/postgres.ts";
import { scratch } from "../support/scratch.ts";

const openssl = program("openssl");

/** Each role is let in only one way. `postgres` is let in either way. */
const ACCESS = `
local     all all                   trust
host      all postgres  127.0.0.1/8 trust
hostssl   all encrypted 127.0.0.1/8 trust
hostnossl all plain     127.0.0.1/8 trust
hostssl   all scram     127.0.0.1/8 scram-sha-256
hostssl   all cleartext 127.0.0.1/8 password
hostssl   all certified 127.0.0.1/8 cert
`;

/** `encrypted`, `plain`, or the error's message. */
function outcome(url: string) {
  const isEncrypted = sql("SELECT ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
  return Ledger.use(url, { create: true }, (ledger) => ledger.read(() => select(isEncrypted))).then(
    ([{ ssl }]) => (ssl ? "encrypted" : "plain"),
    (error) => error.message,
  );
}

describe.skipIf(!hasPostgres || !openssl)(
  "sslmode, against a server whose self-signed certificate names localhost",
  () => {
    let dir: string;
    let cluster: Awaited<ReturnType<typeof startCluster>>;
    let database: string;
    const urlOf = (parameters: string, login = "postgres", host = "127.0.0.1") =>
      `${database.replace("postgres@127.0.0.1", `${login}@${host}`)}?${parameters.replaceAll("DIR", dir)}`;

    beforeAll(async () => {
      dir = mkdtempSync(join(tmpdir(), "shadowgate-tls-"));
      for (const [file, name] of Object.entries({ server: "localhost", other: "localhost", client: "certified" })) {
        const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${name}`;
        execFileSync(openssl!, `${request} -keyout ${file}.key -out ${file}.crt`.split(" "), {
          cwd: dir,
          stdio: "pipe",
        });
      }
      writeFileSync(join(dir, "hba"), ACCESS);
      const { uid, gid } = serverUser();
      if (uid) for (const path of [dir, join(dir, "server.key")]) chownSync(path, uid, gid);
      const files = {
        ssl_cert_file: "server.crt",
        ssl_key_file: "server.key",
        ssl_ca_file: "client.crt",
        hba_file: "hba",
      };
      const paths = Object.entries(files).map(([setting, file]) => [setting, join(dir, file)]);
      cluster = await startCluster({
        ssl: "on",
        fsync: "off",
        unix_socket_directories: dir,
        ...Object.fromEntries(paths),
      });
      database = await cluster.database();
      for (const role of ["encrypted", "plain", "scram", "cleartext", "certified"])
        await query(database, `CREATE ROLE ${role} SUPERUSER LOGIN PASSWORD 'invented'`);
    });
    afterAll(() => {
      cluster?.remove();
      rmSync(dir, { recursive: true, force: true });
    });
    afterEach(() => void vi.unstubAllEnvs());

    it.each([
      ["", "postgres", /^encrypted/],
      ["", "plain", /^plain/],
      ["sslmode=disable", "postgres", /^plain/],
      ["sslmode=disable", "encrypted", /no pg_hba.conf entry/],
      ["sslmode=allow", "postgres", /^plain/],
      ["sslmode=allow", "encrypted", /^encrypted/],
      ["sslmode=prefer", "postgres", /^encrypted/],
      ["sslmode=require", "postgres", /^encrypted/],
      ["sslmode=require", "plain", /no pg_hba.conf entry/],
      ["sslmode=require&sslrootcert=DIR/server.crt", "postgres", /^encrypted/],
      ["sslmode=require&sslrootcert=DIR/other.crt", "postgres", /self.signed/],
      ["sslmode=verify-ca", "postgres", /needs `sslrootcert`/],
      ["sslmode=verify-ca&sslrootcert=DIR/server.crt", "postgres", /^encrypted/],
      ["sslmode=verify-ca&sslrootcert=DIR/other.crt", "postgres", /self.signed/],
      ["sslmode=verify-ca&sslrootcert=DIR/missing.crt", "postgres", /`sslrootcert` cannot be read/],
      ["sslmode=verify-full", "postgres", /self.signed/],
      ["sslmode=verify-full&sslrootcert=DIR/server.crt", "postgres", /does not match/],
      ["sslrootcert=system", "postgres", /self.signed/],
      ["ssl=true", "postgres", /self.signed/],
      ["sslmode=require&host=DIR", "postgres", /^plain/],
      ["sslcert=DIR/client.crt&sslkey=DIR/client.key", "certified", /^encrypted/],
      ["", "scram:wrong", /password authentication failed/],
      ["sslmode=require&channel_binding=require", "scram:invented", /^encrypted/],
      ["sslmode=require&channel_binding=require", "cleartext:invented", /needs TLS and a SCRAM password/],
      ["sslmode=require&channel_binding=require", "postgres", /needs TLS and a SCRAM password/],
    ])("?%s as %s gives %s", async (parameters, login, expected) => {
      expect(await outcome(urlOf(parameters, login))).toMatch(expected);
    });

    it("verify-full accepts the name on the certificate", async () => {
      const url = urlOf("sslmode=verify-full&sslrootcert=DIR/server.crt", "postgres", "localhost");
      expect(await outcome(url)).toBe("encrypted");
    });

    it("comes from the environment and the home folder where the URL does not say", async () => {
      vi.stubEnv("PGSSLMODE", "disable");
      expect([await outcome(urlOf("")), await outcome(urlOf("sslmode=require"))]).toEqual(["plain", "encrypted"]);
      vi.stubEnv("PGSSLMODE", "require");
      expect(await outcome(urlOf(""))).toBe("encrypted");
      vi.stubEnv("HOME", scratch({ ".postgresql/root.crt": readFileSync(join(dir, "other.crt")) }));
      expect(await outcome(urlOf(""))).toMatch(/self.signed/);
      vi.stubEnv("PGSSLROOTCERT", join(dir, "server.crt"));
      expect(await outcome(urlOf(""))).toBe("encrypted");
    });

    it("goes without encryption, on a server that has none, only where it was not required", async () => {
      const url = await newDatabase();
      expect(await outcome(`${url}?sslmode=prefer`)).toBe("plain");
      expect(await outcome(`${url}?sslmode=require`)).toMatch("does not support SSL");
    });
  },
);
