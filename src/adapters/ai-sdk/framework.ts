import { peer } from "../peer.ts";

const sdk = await peer(import("ai"), "ai-sdk", "ai");

export const { asSchema, gateway, jsonSchema, wrapLanguageModel } = sdk;

/** Version 6 has it under a longer name. */
export const registerTelemetry: typeof sdk.registerTelemetry = Reflect.get(
  sdk,
  "registerTelemetry" in sdk ? "registerTelemetry" : "registerTelemetryIntegration",
);
