import { deflateRawSync, inflateRawSync } from "node:zlib";
import { type EventRow, type Head, link } from "./chain.ts";

/**
 * Takes the place of all the earlier rows of an erased run. It packs what their hashes cover, and leaves out the hashes,
 * which follow from that. So the run adds up as it did, every checkpoint can still be checked, and a tombstone that
 * tells another story breaks the chain as an edited event does.
 */
export interface Tombstone {
  readonly type: "pruned";
  readonly by: string;
  readonly reason?: string;
  /** A line for each event, deflated, in base64: the time since the one before, its digest or `-`, and its body. */
  readonly history: string;
}

/** The lookup tables in which a tombstone's events have no rows. */
export const PRUNED_TABLES: ReadonlySet<string> = new Set(["actions", "notices"]);

/** Text that most runs hold, which a short one would otherwise spell out. Tombstones refer to it, so it never changes. */
const dictionary = Buffer.from(
  `{"type":"handed_back","cause":"{"type":"acknowledged","by":"{"type":"answered","action":1,"approved":true,"by":"
{"type":"reviewed","ruling":"agent_right","by":"","imported":{"at":,"cost":,"tokens":{"input":,"output":
,"terms":{"step":,"bucket":,"lease":900000}} - {"type":"assigned","handler":"agent"}"handler":"people"}
"verdict":"blocked","code":"","audits":[],"exposure":,"claim":{"ordinal":,"at":,"epoch":0,"tally":{"exposure":{},"levels":{}}}}
{"type":"opened","agent":"","release":"","case":"","mode":"live""mode":"shadow","criteria":"
{"type":"started","turn":""} {"type":"finished","attempt":3,"durationMs":
{"type":"called","attempt":3,"tool":"","effect":"read","verdict":"allowed","effect":"write","verdict":"simulated"
{"type":"settled","action":1,"ending":{"state":"succeeded"}}
{"type":"erased","by":"","reason":"","outcomes":{"people":"match"}}`,
);

const LARGEST_HISTORY = 256 * 2 ** 20;
const LINE = /^(-?\d+) (\S+) (.*)$/s;

export function packHistory(rows: readonly EventRow[]): string {
  const lines = rows.map(
    ({ at, digest, body }, index) => `${at - (rows[index - 1]?.at ?? 0)} ${digest ?? "-"} ${body}`,
  );
  return deflateRawSync(lines.join("\n"), { dictionary }).toString("base64");
}

/** The events that a stream's stored rows leave to a tombstone. One that cannot be read gives none, and so a broken chain. */
export function prunedEvents([first]: readonly EventRow[], start: Head): EventRow[] {
  if (!first || first.seq === 1) return [];
  const rows: EventRow[] = [];
  let previous = { ...start, at: 0 };
  for (const line of historyOf(first)) {
    const [, elapsed, given = "-", body = ""] = LINE.exec(line) ?? [];
    const [seq, at, digest] = [previous.seq + 1, previous.at + Number(elapsed), given === "-" ? null : given];
    previous = { seq, at, hash: link(previous.hash, seq, at, digest, body) };
    rows.push({ ...previous, stream: first.stream, body, digest, payload: null });
  }
  return rows;
}

function historyOf({ stream, body }: EventRow): string[] {
  try {
    const { type, history } = JSON.parse(body) as Tombstone;
    if (type !== "pruned" || !stream.startsWith("run/")) return [];
    const text = inflateRawSync(Buffer.from(history, "base64"), { dictionary, maxOutputLength: LARGEST_HISTORY });
    return text.toString().split("\n");
  } catch {
    return [];
  }
}
