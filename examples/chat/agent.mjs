import { scriptedModel } from "./scripted-model.mjs";
import * as shop from "./shop.mjs";

export const release = { model: "scripted" };

/** Puts the shop's tools behind the gate, and gives the function that answers one turn. */
export default function chatAgent(agent) {
  const tools = {
    lookup_order: agent.tool("lookup_order", shop.lookupOrder),
    issue_refund: agent.tool("issue_refund", shop.issueRefund),
    reply: agent.tool("reply", shop.reply),
  };

  return async (input, run) => {
    run.addMessage({ role: "user", content: input.message });
    const model = scriptedModel(input);
    for (let step = model.next(); !step.done; ) {
      const { text, tool, args } = step.value;
      if (text) run.addMessage({ role: "assistant", content: text });
      step = model.next(tool && (await tools[tool](args)));
    }
  };
}
