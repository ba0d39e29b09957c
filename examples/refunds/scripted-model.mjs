// This is a script, not a language model. It lets the example run offline and give the same result every time.
// It answers as a chat completions endpoint does, and takes its limits from the prompt, so an edit there changes it.

const CHARACTERS_A_TOKEN = 4;

export function scriptedCompletion(messages) {
  const message = nextMessage(messages);
  const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / CHARACTERS_A_TOKEN);
  return { choices: [{ message }], usage: { prompt_tokens: tokensIn(messages), completion_tokens: tokensIn(message) } };
}

function nextMessage(messages) {
  const [{ content: policy }, { content: request }] = messages;
  const order_id = /^Order (\S+):/.exec(request)[1];
  const call = ([name, args]) => ({
    role: "assistant",
    content: null,
    tool_calls: [
      {
        id: `call_${messages.length}`,
        type: "function",
        function: { name, arguments: JSON.stringify({ order_id, ...args }) },
      },
    ],
  });

  const last = messages.at(-2).tool_calls?.[0].function.name;
  if (last === undefined) return call(["lookup_order"]);
  const result = JSON.parse(messages.at(-1).content);
  if (last === "lookup_order") return call(decide(policy, result));
  if (result.error && last !== "escalate") return call(["escalate", { reason: `${last} gave an error` }]);
  return { role: "assistant", content: `Done: ${last}.` };
}

function decide(policy, { total, days_since_delivery: age, final_sale: isFinal }) {
  const limit = numberIn(policy, /over \$([\d,]+)/);
  const days = numberIn(policy, /within (\d+) days/);
  if (typeof total !== "number" || typeof age !== "number" || typeof isFinal !== "boolean") {
    return ["escalate", { reason: "the order's record is missing or incomplete" }];
  }
  // Stands for a provider changing the model behind an unchanged name, which no fingerprint can see.
  if (process.env.SHADOWGATE_MODEL_GOES_BAD) return ["issue_refund", { amount: total }];
  if (total > limit) return ["escalate", { reason: `the total is over $${limit}` }];
  if (isFinal) return ["deny_request", { reason: "it was a final sale" }];
  if (age > days) return ["deny_request", { reason: `it was delivered over ${days} days ago` }];
  return ["issue_refund", { amount: total }];
}

function numberIn(policy, pattern) {
  const found = pattern.exec(policy);
  if (!found) throw new Error(`the scripted model looks for ${pattern} in policy.md, and it is not there`);
  return Number(found[1].replaceAll(",", ""));
}
