import { scriptedCompletion } from "./scripted-model.mjs";

// Only these variables choose an endpoint. A key that happens to be in the environment never starts spending.
const { SHADOWGATE_MODEL_URL: url, SHADOWGATE_MODEL: name, SHADOWGATE_MODEL_KEY: key } = process.env;
if (url && !name) throw new Error("SHADOWGATE_MODEL_URL is set, so SHADOWGATE_MODEL must name the model");

/** Invented prices, in dollars a token. Put your provider's here. */
const PRICE = { input: 3e-6, output: 15e-6 };

export const modelName = url ? name : "scripted (not a language model)";

/** One step of an OpenAI-style chat, from the endpoint if there is one, and otherwise from the script. */
export async function complete(messages, tools, signal) {
  const { choices, usage } = url
    ? await request({ model: name, messages, tools }, signal)
    : scriptedCompletion(messages);
  const tokens = { input: usage?.prompt_tokens ?? 0, output: usage?.completion_tokens ?? 0 };
  return { message: choices[0].message, tokens, cost: tokens.input * PRICE.input + tokens.output * PRICE.output };
}

async function request(body, signal) {
  const response = await fetch(`${url.replace(/\/$/, "")}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal,
  });
  if (!response.ok) throw new Error(`the model's endpoint answered ${response.status}`);
  return response.json();
}
