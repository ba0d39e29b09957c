// A bare stdio server that appends each line it is sent to the given file, so that a test can see the very bytes.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const tool = (name) => ({ name, inputSchema: { type: "object" } });

for await (const line of createInterface({ input: process.stdin })) {
  appendFileSync(process.argv[2], `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  const answer = (result) => console.log(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`);
  if (id === undefined || method === undefined || method === "hang") continue;
  if (method === "banner") console.log(`Server ready!\n{"level":"info","id":${id}}`);
  if (method === "broken") answer("null");
  else if (method === "tools/list" && params?.cursor) answer(JSON.stringify({ tools: [tool("pay")] }));
  else if (method === "tools/list") answer(JSON.stringify({ tools: [tool("look")], nextCursor: "2" }));
  else if (params?.arguments?.ask && !params.requestState) answer('{"resultType":"input_required","requestState":"s"}');
  else answer('{"content":[],"structuredContent":{"account":12345678901234567891}}');
}
