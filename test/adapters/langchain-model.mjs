import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";

/** A scripted model. It finds its step from the history, so it carries on after a resume in any process. */
export class ScriptedModel extends BaseChatModel {
  constructor(script, before = async () => {}) {
    super({});
    this.script = script;
    this.before = before;
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    const step = messages.filter((message) => message.type === "ai").length;
    await this.before(step);
    const calls = this.script[step] ?? [];
    const message = new AIMessage({
      content: calls.length > 0 ? (calls[0].says ?? "") : "done",
      tool_calls: calls.map(({ tool, args, id }, index) => ({
        name: tool,
        args: { ...args },
        id: id ?? `call-${step}-${index}`,
      })),
      usage_metadata: { input_tokens: 10, output_tokens: 3, total_tokens: 13 },
    });
    return { generations: [{ text: "", message }] };
  }
}
