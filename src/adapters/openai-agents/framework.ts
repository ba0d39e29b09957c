import { peer } from "../peer.ts";

// A tool keeps its parser in a closure. The SDK's own runners reach it by these functions, and so does the gate.
export const { hasDynamicFunctionToolApprovalPolicy, prepareFunctionToolInput, setFunctionToolPreparedInput } =
  await peer(import("@openai/agents-core/utils/internal"), "openai-agents", "@openai/agents @openai/agents-core");
