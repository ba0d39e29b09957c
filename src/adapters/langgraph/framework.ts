import { peer } from "../peer.ts";

export const [
  { Command, GraphCallbackHandler, GraphDrained, GraphInterrupt, isCommand, isGraphBubbleUp, isInterrupted },
  messages,
  tools,
  schemas,
] = await peer(
  Promise.all([
    import("@langchain/langgraph"),
    import("@langchain/core/messages"),
    import("@langchain/core/tools"),
    import("@langchain/core/utils/json_schema"),
  ]),
  "langgraph",
  "@langchain/langgraph @langchain/core",
);
