// An MCP client and the official filesystem server, with the gate between them. The calls are scripted, so no key is
// needed. It needs @modelcontextprotocol/sdk and @modelcontextprotocol/server-filesystem.
// Run `node client.mjs` in this folder, then `npx shadowgate actions`.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const folder = mkdtempSync(join(tmpdir(), "library-"));
const path = join(folder, "loans.md");
writeFileSync(path, "Ada has the atlas.");

// With both installed, these are the commands `shadowgate` and `mcp-server-filesystem`.
const shadowgate = fileURLToPath(new URL("dist/cli/main.js", import.meta.resolve("shadowgate/package.json")));
const server = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"));
const args = [shadowgate, "mcp", "--case", `loan-${Date.now()}`, "--", process.execPath, server, folder];

const client = new Client({ name: "librarian", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env }));
await client.listTools();
for (const call of [
  { name: "read_text_file", arguments: { path } },
  { name: "write_file", arguments: { path, content: "The atlas is back." } },
  { name: "move_file", arguments: { source: path, destination: join(folder, "old.md") } },
]) {
  const { _meta: meta } = await client.callTool(call);
  console.log(`${call.name}: ${meta["shadowgate/verdict"].status}`);
}
await client.close();

console.log(`on disk: ${readFileSync(path, "utf8")}`);
rmSync(folder, { recursive: true });
