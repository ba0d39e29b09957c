import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createTrajectoryMatchEvaluator } from "agentevals";
import { isFailure } from "../../dist/base/failed.js";
import { loadConfig } from "../../dist/config/load.js";
import { compare } from "../../dist/evidence/compare/outcome.js";
import { readTranscript } from "../../dist/importers/formats/transcript.js";
import { atLeast, atMost, interleave, timed } from "../support/measure.mjs";

const DATA = process.env.AIRLINE_DATA ?? join(import.meta.dirname, "../../../shared/data/airline");

const read = (name) => readFileSync(join(DATA, name), "utf8");
const records = (name) =>
  read(name)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

// Each contender reads the writes out of a transcript and a decision into its own form, and says whether they match.

function shadowgate(spec) {
  const failed = ({ tool, args, result }) =>
    isFailure(spec.tools.get(tool), { agent: spec.name, tool, args, context: {} }, result);
  const writes = (calls) => calls.filter(({ tool }) => spec.tools.get(tool).effect === "write");
  return {
    read: ({ messages, actions }) => [writes(readTranscript(messages).calls), writes(actions)],
    matches: ([calls, actions]) =>
      compare(
        spec,
        calls.filter((call) => !failed(call)),
        actions,
      ).outcome === "match",
  };
}

function agentevals(spec) {
  const evaluate = createTrajectoryMatchEvaluator({ trajectoryMatchMode: "unordered" });
  const writes = (calls) => [
    {
      role: "assistant",
      content: "",
      tool_calls: calls.filter((call) => spec.tools.get(call.function.name).effect === "write"),
    },
  ];
  return {
    read: ({ messages, actions }) => ({
      outputs: writes(messages.flatMap((message) => message.tool_calls ?? [])),
      referenceOutputs: writes(
        actions.map(({ tool, args }) => ({ function: { name: tool, arguments: JSON.stringify(args) } })),
      ),
    }),
    matches: async (input) => (await evaluate(input)).score,
  };
}

export default async function airline() {
  if (!existsSync(DATA)) {
    console.warn("Skipping the airline runs: set AIRLINE_DATA to their folder.");
    return [];
  }
  process.env.LANGSMITH_TRACING = process.env.LANGCHAIN_TRACING_V2 = "false";
  const spec = loadConfig(join(DATA, "shadowgate.yaml")).agents.get("airline");
  const decisions = new Map(records("decisions.jsonl").map((decision) => [decision.case, decision.actions]));
  const rewards = JSON.parse(read("rewards.json"));
  const runs = records("runs.jsonl").map((run) => ({ ...run, actions: decisions.get(run.case) }));
  const agreements = async ({ matches }, inputs) => {
    let count = 0;
    for (const [index, input] of inputs.entries())
      if (Number(await matches(input)) === rewards[runs[index].case]) count++;
    return count;
  };
  const comparing =
    (side, inputs = runs.map(side.read)) =>
    () =>
      timed(1, () => agreements(side, inputs));
  const whole = (side) => () => timed(1, () => agreements(side, runs.map(side.read)));

  const [ours, theirs] = [shadowgate(spec), agentevals(spec)];
  const [right, peerRight] = [
    await agreements(ours, runs.map(ours.read)),
    await agreements(theirs, runs.map(theirs.read)),
  ];
  const row = async (name, contender) => {
    const result = await interleave({ shadowgate: contender(ours), agentevals: contender(theirs) }, 31);
    return atMost(`${name}, over agentevals`, result.ratio("shadowgate", "agentevals"), 1, result.summary);
  };
  return [
    await row("comparing the airline runs", comparing),
    await row("the same with the reading of their transcripts", whole),
    atLeast(
      "runs that agree with the published reward, over agentevals'",
      right / peerRight,
      1,
      `${right} and ${peerRight} of ${runs.length}`,
    ),
  ];
}
