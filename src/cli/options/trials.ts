import { InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../base/duration.ts";
import { positiveInteger } from "./common.ts";

const MOST_AT_ONCE = 1_000;

export function upTo(most: number): (text: string) => number {
  return (text) => {
    if (positiveInteger(text) > most) throw new InvalidArgumentError(`Give at most ${most}.`);
    return Number(text);
  };
}

export function concurrencyOption(usual: number): Option {
  return new Option("--concurrency <n>", "how many cases run at once").argParser(upTo(MOST_AT_ONCE)).default(usual);
}

export function durationOption(flag: string, description: string, usual: string): Option {
  return new Option(`${flag} <duration>`, description).argParser(duration).default(duration(usual), usual);
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === 0) throw new InvalidArgumentError("Give a duration above zero.");
  return ms;
}
