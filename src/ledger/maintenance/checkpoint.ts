import { createWriteStream } from "node:fs";
import { open, rename } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { ShadowgateError } from "../../base/errors.ts";
import { jsonOrText } from "../../base/exact-json.ts";
import { isObject } from "../../base/json.ts";
import { type Ledger, READ_ONLY } from "../ledger.ts";
import { publishedHeads } from "./imports.ts";
import { type NamedHead, pagesOfHeads } from "./verify.ts";

// A checkpoint is JSON Lines: a header, the head of each stream, and a count, so that a file cut short is noticed.

/** Writes the head of every stream to a file, and gives how many there are. */
export async function writeCheckpoint(ledger: Ledger, file: string): Promise<number> {
  const partial = `${file}.partial`;
  let streams = 0;
  await ledger.session(READ_ONLY, (step) =>
    pipeline(async function* () {
      yield `${JSON.stringify({ checkpoint: 1, ledger: ledger.id, at: new Date().toISOString() })}\n`;
      for await (const heads of pagesOfHeads(step)) {
        const page = await step(publishedHeads(heads));
        streams += page.length;
        yield page.map((head) => `${JSON.stringify(head)}\n`).join("");
      }
      yield `${JSON.stringify({ streams })}\n`;
    }, createWriteStream(partial)),
  );
  await rename(partial, file);
  return streams;
}

export async function* readCheckpoint(ledger: Ledger, file: string): AsyncGenerator<NamedHead> {
  let number = 0;
  for await (const line of (await open(file)).readLines()) {
    const entry = jsonOrText(line);
    const refuse = (problem: string): ShadowgateError =>
      new ShadowgateError("invalid_input", problem, {
        place: `${file}:${number}`,
        help: "`shadowgate ledger checkpoint FILE` writes one",
      });
    const { checkpoint, name, seq, hash, streams } = isObject(entry) ? entry : ({} as Record<string, undefined>);
    if (++number === 1) {
      if (checkpoint !== 1 || !isObject(entry)) throw refuse("this is not a checkpoint");
      if (entry.ledger !== ledger.id)
        throw new ShadowgateError("refused", `${file} is a checkpoint of another ledger than ${ledger.location}`);
    } else if (streams === number - 2) return;
    else if (typeof name === "string" && typeof seq === "number" && typeof hash === "string") yield { name, seq, hash };
    else throw refuse("this line of the checkpoint is damaged");
  }
  throw new ShadowgateError("invalid_input", "the checkpoint is cut short", { place: file });
}
