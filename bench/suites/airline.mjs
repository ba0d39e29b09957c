import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createTrajectoryMatchEvaluator } from "agentevals";
import { isFailure } from "../../dist/base/failed.js";
import { loadConfig } from "../../dist/config/load.js";
import { compare } from "../../dist/evidence/compare.js";
import { callsIn } from "../../dist/importers/formats/transcript.js";
import { atLeast, atMost, interleave, timed } from "../support/measure.mjs";

const DATA = process.env.AIRLINE_DATA ?? join(import.meta.dirname, "../../../shared/data/airline");

const read = (name) => readFileSync(join(DATA, name), "utf8");
const records = (name) =>
  read(name)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

// Both start from the parsed transcripts and decisions, and say for each run whether it matches.

function shadowgate(spec) {
  return ({ messages, actions }) => {
    const taken = callsIn(messages).filter(
      ({ tool, args, result }) =>
        !isFailure(spec.tools.get(tool), { agent: spec.name, tool, args, context: {} }, result),
    );
    return compare(spec, taken, actions).outcome === "match";
  };
}

/** Its best setting on this data: unordered, and given the writes alone. */
function agentevals(spec) {
  const evaluate = createTrajectoryMatchEvaluator({ trajectoryMatchMode: "unordered" });
  const writes = (calls) => [
    {
      role: "assistant",
      content: "",
      tool_calls: calls.filter((call) => spec.tools.get(call.function.name).effect === "write"),
    },
  ];
  return async ({ messages, actions }) => {
    const outputs = writes(messages.flatMap((message) => message.tool_calls ?? []));
    const referenceOutputs = writes(
      actions.map(({ tool, args }) => ({ function: { name: tool, arguments: JSON.stringify(args) } })),
    );
    return (await evaluate({ outputs, referenceOutputs })).score;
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
  const agreements = async (matches) => {
    let count = 0;
    for (const run of runs) if (Number(await matches(run)) === rewards[run.case]) count++;
    return count;
  };

  const [ours, theirs] = [shadowgate(spec), agentevals(spec)];
  const [right, peerRight] = [await agreements(ours), await agreements(theirs)];
  const contender = (matches) => () => timed(1, () => agreements(matches));
  const result = await interleave({ shadowgate: contender(ours), agentevals: contender(theirs) }, 31);
  return [
    atMost("comparing the airline runs, over agentevals", result.ratio("shadowgate", "agentevals"), 1, result.summary),
    atLeast(
      "runs that agree with the published reward, over agentevals'",
      right / peerRight,
      1,
      `${right} and ${peerRight} of ${runs.length}`,
    ),
  ];
}
