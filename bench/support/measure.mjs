import { spawnSync } from "node:child_process";
import { join } from "node:path";

export const CLI = join(import.meta.dirname, "../../dist/cli/main.js");

export function median(values) {
  return values.toSorted((left, right) => left - right)[Math.floor(values.length / 2)];
}

/** Milliseconds for each of `count` operations that `work` does. */
export async function timed(count, work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / count;
}

/**
 * Runs every contender once in each round, starting with another each time, so that drift in the machine falls on all
 * alike. The first round only warms up. A contender gives its own time, so that it can leave set-up out.
 */
export async function interleave(contenders, rounds) {
  const names = Object.keys(contenders);
  const times = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length];
      const time = await contenders[name]();
      if (round > 0) times[name].push(time);
    }
  }
  return {
    /** The median of each round's own ratio. */
    ratio: (over, under) => median(times[over].map((time, round) => time / times[under][round])),
    time: (name) => median(times[name]),
    summary: names.map((name) => `${name} ${formatTime(median(times[name]))}`).join(", "),
  };
}

export function formatTime(ms) {
  const [value, unit] =
    ms >= 1000 ? [ms / 1000, "s"] : ms >= 1 ? [ms, "ms"] : ms >= 0.001 ? [ms * 1e3, "µs"] : [ms * 1e6, "ns"];
  return `${Number(value.toPrecision(3))} ${unit}`;
}

export function atMost(name, ratio, limit, detail) {
  return { name, ratio, target: `at most ${limit}`, met: ratio <= limit, detail };
}

export function atLeast(name, ratio, limit, detail) {
  return { name, ratio, target: `at least ${limit}`, met: ratio >= limit, detail };
}

/** Runs Node to its end, and throws unless it succeeds. */
export function node(args, options = {}) {
  const result = spawnSync(process.execPath, args, { encoding: "utf8", ...options });
  if (result.status !== 0) throw new Error(`node ${args.join(" ")} failed:\n${result.stderr}`);
  return result;
}
