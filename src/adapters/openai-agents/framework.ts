import type * as Sdk from "@openai/agents-core";
import { peer } from "../peer.ts";

const NEEDS = ["openai-agents", "@openai/agents @openai/agents-core"] as const;

export const sdk: typeof Sdk = await peer(import("@openai/agents-core"), ...NEEDS);

// A tool keeps its parser in a closure. The SDK's own runners reach it by these functions, and so does the gate.
export const { hasDynamicFunctionToolApprovalPolicy, prepareFunctionToolInput, setFunctionToolPreparedInput } =
  await peer(import("@openai/agents-core/utils/internal"), ...NEEDS);
