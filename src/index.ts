export { type ErrorCode, ShadowgateError, ToolRefusal } from "./base/errors.ts";
export type { Verdict } from "./base/verdict.ts";
export type { ConfigInput } from "./config/input.ts";
export type { ReleaseInput } from "./config/release.ts";
export { PolicyEngine, type RuleInput } from "./policy/engine.ts";
export { AgentKernel, type KernelOptions } from "./policy/kernel.ts";
