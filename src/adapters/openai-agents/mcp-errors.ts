import { AsyncLocalStorage } from "node:async_hooks";
import type { MCPServerStdio } from "@openai/agents-core";
import { sdk } from "./framework.ts";

type McpResult = Awaited<ReturnType<MCPServerStdio["callToolResult"]>>;

// The SDK drops an MCP result's `isError` inside the tool, which keeps its server in a closure. So the flag is read
// where the SDK's servers return it. Outside a gated call, that changes nothing.

const ON_RESULT = new AsyncLocalStorage<(result: McpResult) => void>();

for (const { prototype } of [sdk.MCPServerStdio, sdk.MCPServerStreamableHttp, sdk.MCPServerSSE]) {
  // oxlint-disable-next-line typescript/unbound-method -- it is applied to its server below
  const { callToolResult } = prototype;
  prototype.callToolResult = async function (this: MCPServerStdio, ...args) {
    const result = await callToolResult.apply(this, args);
    ON_RESULT.getStore()?.(result);
    return result;
  };
}

/** Runs a tool, and tells if its last call of an MCP server was answered with an error. */
export async function watchingMcp<Result>(invoke: () => Promise<Result>, onError: () => void): Promise<Result> {
  let last: McpResult | undefined;
  const result = await ON_RESULT.run((each) => (last = each), invoke);
  if (last?.isError) onError();
  return result;
}
