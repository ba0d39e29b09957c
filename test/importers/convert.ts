// Rewrites a run of OpenAI chat messages in each of the other formats.

const argsOf = (call) => JSON.parse(call.function.arguments);
const text = (message) => (message.content ? [{ type: "text", text: message.content }] : []);

/** Each call, with the content of the first later message that answers its id. */
function answered(messages, index) {
  return (messages[index].tool_calls ?? []).map((call) => ({
    call,
    result: messages.slice(index).find((message) => message.tool_call_id === call.id).content,
  }));
}

const callsIn = (messages) => messages.flatMap((_, index) => answered(messages, index));

function items(call, result) {
  return (message) =>
    message.role === "tool"
      ? [result(message)]
      : [
          { type: "message", role: message.role, content: message.content ?? "" },
          ...(message.tool_calls ?? []).map(call),
        ];
}

function langChain(message) {
  const type = { system: "system", user: "human", assistant: "ai", tool: "tool" }[message.role];
  const calls = message.tool_calls?.map((call) => ({ id: call.id, name: call.function.name, args: argsOf(call) }));
  return { type, data: { content: message.content ?? "", tool_calls: calls, tool_call_id: message.tool_call_id } };
}

const CLASSES = { system: "SystemMessage", human: "HumanMessage", ai: "AIMessage", tool: "ToolMessage" };

const MESSAGES = {
  "OpenAI chat": (message) => [message],
  "OpenAI Responses": items(
    (call) => ({ type: "function_call", id: "fc_1", call_id: call.id, ...call.function }),
    (message) => ({ type: "function_call_output", call_id: message.tool_call_id, output: message.content }),
  ),
  "Agents SDK": items(
    (call) => ({ type: "function_call", callId: call.id, ...call.function }),
    ({ tool_call_id, content }) => ({
      type: "function_call_result",
      callId: tool_call_id,
      output: { type: "text", text: content },
    }),
  ),
  Anthropic: (message) => {
    if (message.role === "system") return [];
    if (message.role === "tool") {
      return [
        {
          role: "user",
          content: [{ type: "tool_result", tool_use_id: message.tool_call_id, content: message.content }],
        },
      ];
    }
    const uses = (message.tool_calls ?? []).map((call) => ({
      type: "tool_use",
      id: call.id,
      name: call.function.name,
      input: argsOf(call),
    }));
    return [{ role: message.role, content: [...text(message), ...uses] }];
  },
  "LangChain, stored": (message) => [langChain(message)],
  "LangChain, flat": (message) => [{ type: langChain(message).type, ...langChain(message).data }],
  "LangChain, serialised": (message) => {
    const { type, data } = langChain(message);
    return [{ lc: 1, type: "constructor", id: ["langchain_core", "messages", CLASSES[type]], kwargs: data }];
  },
  "AI SDK model messages": (message) => {
    if (message.role === "tool") {
      const output = { type: "text", value: message.content };
      return [{ role: "tool", content: [{ type: "tool-result", toolCallId: message.tool_call_id, output }] }];
    }
    const calls = (message.tool_calls ?? []).map((call) => ({
      type: "tool-call",
      toolCallId: call.id,
      toolName: call.function.name,
      input: argsOf(call),
    }));
    return [{ role: message.role, content: [...text(message), ...calls] }];
  },
  "AI SDK UI messages": (message, index, messages) => {
    const parts = answered(messages, index).map(({ call, result }) => ({
      type: `tool-${call.function.name}`,
      toolCallId: call.id,
      state: "output-available",
      input: argsOf(call),
      output: result,
    }));
    return message.role === "tool"
      ? []
      : [{ id: `m${index}`, role: message.role, parts: [...text(message), ...parts] }];
  },
};

/** One line of OTLP JSON, holding one span. */
export function spanLine(ids: { trace?: string; id: string; parent?: string; second?: number }, attributes, rest = {}) {
  const time = `${1_900_000_000 + (ids.second ?? 0)}000000000`;
  const span = {
    traceId: ids.trace ?? "t1",
    spanId: ids.id,
    parentSpanId: ids.parent,
    startTimeUnixNano: time,
    endTimeUnixNano: time,
    attributes: Object.entries(attributes).map(([key, value]) => ({
      key,
      value: typeof value === "string" ? { stringValue: value } : value,
    })),
    ...rest,
  };
  return { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] };
}

/** Every conversation is spread over the whole file, backwards, and only the last span of each names it. */
function traces(runs) {
  const tools = runs.flatMap((run) =>
    callsIn(run.messages).map(({ call, result }, second) => ({
      second,
      line: spanLine(
        { trace: run.case, id: `s${second}`, parent: "root", second },
        {
          "gen_ai.operation.name": "execute_tool",
          "gen_ai.tool.name": call.function.name,
          "gen_ai.tool.call.id": call.id,
          "gen_ai.tool.call.arguments": call.function.arguments,
          "gen_ai.tool.call.result": result,
        },
      ),
    })),
  );
  const roots = runs.map((run) =>
    spanLine(
      { trace: run.case, id: "root" },
      { "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": run.case },
    ),
  );
  return [...tools.sort((a, b) => b.second - a.second).map(({ line }) => line), ...roots];
}

export const CONVERSIONS: Record<string, (runs: any[]) => unknown[]> = {
  ...Object.fromEntries(
    Object.entries(MESSAGES).map(([name, convert]) => [
      name,
      (runs) => runs.map((run) => ({ case: run.case, messages: run.messages.flatMap(convert) })),
    ]),
  ),
  "plain actions": (runs) =>
    runs.map((run) => ({
      case: run.case,
      actions: callsIn(run.messages).map(({ call, result }) => ({
        tool: call.function.name,
        args: argsOf(call),
        result,
      })),
    })),
  OpenTelemetry: traces,
};
