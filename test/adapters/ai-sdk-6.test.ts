import * as ai from "ai-v6";
import { MockLanguageModelV3 } from "ai-v6/test";
import { vi } from "vitest";
import { aiSdkSuite } from "./ai-sdk.ts";

// The adapter loads the real version 6, as it does where that is the one installed.
vi.mock("ai", () => import("ai-v6"));

aiSdkSuite(6, ai, MockLanguageModelV3);
