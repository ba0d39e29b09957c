import { randomBytes } from "node:crypto";

const ID = /^([0-9a-z]{21})(?:\.([1-9]\d{0,5}))?$/;
const SUFFIX_RANGE = 36n ** 12n;

let previous = { at: -1, suffix: 0n };

/** A new id for a run or a write. Ids sort by time, and within one process by the order they were made in. */
export function newId(at: number): string {
  const suffix = at === previous.at ? previous.suffix + 1n : randomBytes(8).readBigUInt64BE() % (SUFFIX_RANGE / 2n);
  previous = { at, suffix };
  return at.toString(36).padStart(9, "0") + suffix.toString(36).padStart(12, "0");
}

/** Actions are numbered from 1 within their run. */
export function actionId(run: string, number: number): string {
  return `${run}.${number}`;
}

/** The parts of a run's or an action's id, or nothing for other text. */
export function parseId(id: string): { readonly run: string; readonly number?: number } | undefined {
  const [, run, number] = ID.exec(id) ?? [];
  return run === undefined ? undefined : { run, number: number === undefined ? undefined : Number(number) };
}
