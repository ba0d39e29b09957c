import { peer } from "../peer.ts";

export const [
  { Command, GraphCallbackHandler, GraphDrained, GraphInterrupt, isCommand, isGraphBubbleUp, isInterrupted },
  messages,
  tools,
  schemas,
  types,
  context,
  singletons,
] = await peer(
  Promise.all([
    import("@langchain/langgraph"),
    import("@langchain/core/messages"),
    import("@langchain/core/tools"),
    import("@langchain/core/utils/json_schema"),
    import("@langchain/core/utils/types"),
    import("@langchain/core/context"),
    import("@langchain/core/singletons"),
  ]),
  "langgraph",
  "@langchain/langgraph @langchain/core",
);
