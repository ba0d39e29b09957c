import { peer } from "../peer.ts";

export const { asSchema, gateway, wrapLanguageModel } = await peer(import("ai"), "ai-sdk", "ai");
