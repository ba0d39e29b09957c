import * as ai from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { aiSdkSuite } from "./ai-sdk.ts";

aiSdkSuite(7, ai, MockLanguageModelV4);
