import type { LanguageModel, LanguageModelMiddleware } from "ai";
import { messageOf, ShadowgateError } from "../../base/errors.ts";
import type { Agent } from "../../gate/agent.ts";
import type { ActiveRun } from "../../gate/run/active-run.ts";
import { notGated } from "../declare.ts";
import { takeEnding } from "./ending.ts";
import { gateway, wrapLanguageModel } from "./framework.ts";
import { GATED_PROVIDER_ARGS } from "./tools.ts";
import { noteStep } from "./watch.ts";

type Request = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0];
type Streamed = Awaited<ReturnType<Request["doStream"]>>;
type Usage = Awaited<ReturnType<Request["doGenerate"]>>["usage"];

/**
 * Wraps a model so that its tokens are recorded, it is not called again after a kill, and the run fails if a tool has
 * not been through `gateTools`.
 *
 * @example
 * await generateText({ model: gateModel(support, model), tools: gateTools(support, tools), prompt });
 */
export function gateModel(agent: Agent, model: LanguageModel): ReturnType<typeof wrapLanguageModel> {
  const middleware: LanguageModelMiddleware = {
    async wrapGenerate({ params, doGenerate }) {
      const count = beginStep(agent, params);
      const ending = takeEnding(agent);
      if (ending) throw ending;
      const result = await doGenerate();
      count(result.usage);
      return result;
    },
    // `streamText` logs an error and ends its stream as usual, so the run is told of it here.
    wrapStream: (request) =>
      streamStep(agent, request).catch((error: unknown) => {
        noteError(agent.activeRun, messageOf(error));
        throw error;
      }),
  };
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  return wrapLanguageModel({ model: typeof model === "string" ? provider.languageModel(model) : model, middleware });
}

async function streamStep(agent: Agent, { params, doStream }: Request): Promise<Streamed> {
  const count = beginStep(agent, params);
  const ending = takeEnding(agent);
  // The ledger knows of an ending that has a verdict. Any other must be thrown, or the run would seem complete.
  if (ending?.verdict) return { stream: endedStream(ending) };
  if (ending) throw ending;
  const run = agent.activeRun;
  noteError(run, "the model's stream was not read to its end");
  const result = await doStream();
  let failure: string | undefined;
  const watching = new TransformStream({
    transform(part, controller): void {
      if (part.type === "error") {
        failure = messageOf(part.error);
        noteError(run, failure);
      }
      if (part.type === "finish") {
        count(part.usage);
        noteError(run, failure);
      }
      controller.enqueue(part);
    },
  });
  return { ...result, stream: result.stream.pipeThrough(watching) };
}

function noteError(run: ActiveRun | undefined, message: string | undefined): void {
  if (run) run.modelError = message;
}

/** Checks that the model may be called, and gives what records its tokens. */
function beginStep(agent: Agent, { tools = [], prompt }: Request["params"]): (usage: Usage) => void {
  const ungated = tools.find((tool) =>
    tool.type === "function"
      ? tool.providerOptions?.shadowgate?.agent !== agent.name
      : !GATED_PROVIDER_ARGS.has(tool.args),
  );
  if (ungated) throw notGated(agent, ungated.name, "gateTools");
  const run = agent.activeRun;
  if (!run && tools.length > 0) throw new ShadowgateError("outside_run", "the model was given tools outside runCase");
  noteError(run, undefined);
  noteStep(agent, prompt);
  return ({ inputTokens, outputTokens }) => {
    if (inputTokens.total === undefined && outputTokens.total === undefined) return;
    run?.context.addTokens({ input: inputTokens.total ?? 0, output: outputTokens.total ?? 0 });
  };
}

/** A stream that throws in its first step fails with an error that has no cause, and a pause would look like a crash. */
function endedStream(error: ShadowgateError): Streamed["stream"] {
  const usage = { inputTokens: {}, outputTokens: {} } as Usage;
  return new ReadableStream({
    start(controller): void {
      controller.enqueue({ type: "error", error });
      controller.enqueue({ type: "finish", finishReason: { unified: "error", raw: undefined }, usage });
      controller.close();
    },
  });
}
