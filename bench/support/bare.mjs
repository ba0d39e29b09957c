import Database from "better-sqlite3";
import pg from "pg";

const ROW = "x".repeat(300);

/** A database of one table, and a prepared 300-byte insert that is its own commit: synced to disk, or not. */
export async function openBare(url, isSynced) {
  if (url.startsWith("postgres://")) {
    const client = new pg.Client(url);
    await client.connect();
    await client.query("CREATE TABLE IF NOT EXISTS bare (id bigserial PRIMARY KEY, body text)");
    await client.query(`SET synchronous_commit = ${isSynced ? "on" : "off"}`);
    const insert = () => client.query({ name: "insert", text: "INSERT INTO bare (body) VALUES ($1)", values: [ROW] });
    return { insert, close: () => client.end() };
  }
  const database = new Database(url);
  database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${isSynced ? "FULL" : "NORMAL"}`);
  database.exec("CREATE TABLE IF NOT EXISTS bare (id INTEGER PRIMARY KEY, body TEXT)");
  const statement = database.prepare("INSERT INTO bare (body) VALUES (?)");
  return { insert: () => statement.run(ROW), close: () => database.close() };
}
