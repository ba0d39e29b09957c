import { readFileSync, writeFileSync } from "node:fs";
import * as z from "zod";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { readStreams, Stream } from "../ledger/log/stream.ts";
import { CONTROL, controlStream } from "../ledger/streams/control.ts";
import type { Control } from "../rollout/control.ts";

// An agent's control stream as a file, so that a CI with no way to the ledger can check signatures for itself.

const FILE = z.object({
  version: z.literal(1),
  ledger: z.string(),
  agent: z.string(),
  events: z.array(z.object({ seq: z.number(), at: z.number(), body: z.string(), hash: z.string() })),
});

export async function writeSignOffs(ledger: Ledger, agent: string, file: string): Promise<void> {
  const { name } = controlStream(ledger, agent);
  const rows = (await ledger.read(() => readStreams([name]))).get(name)?.rows ?? [];
  const events = rows.map(({ seq, at, body, hash }) => ({ seq, at, body, hash }));
  writeFileSync(file, `${JSON.stringify({ version: 1, ledger: ledger.id, agent, events }, null, 2)}\n`);
}

/** Adds the file up as the gate would, checking its chain and every signature. */
export function readSignOffs(agent: string, file: string): Control {
  try {
    const { ledger, events, agent: named } = FILE.parse(JSON.parse(readFileSync(file, "utf8")));
    if (named !== agent) throw new Error(`they are for \`${named}\`, not \`${agent}\``);
    const stream = new Stream(ledger, CONTROL, agent);
    stream.rebuild(
      events.map((event) => ({ ...event, stream: stream.name, digest: null, payload: null })),
      events.at(-1),
    );
    return stream.state;
  } catch (error) {
    throw new ShadowgateError("invalid_input", `the sign-offs cannot be used: ${causeOf(error)}`, {
      place: file,
      help: "write them again with `shadowgate grants --export FILE`",
    });
  }
}

function causeOf(error: unknown): string {
  if (error instanceof z.ZodError) return "the file has another form";
  return error instanceof ShadowgateError ? error.problem : messageOf(error);
}
