import Database from "better-sqlite3";
import { at } from "../../base/errors.ts";
import type { RecordedRun } from "../../gate/record/recorded-run.ts";
import { invalid, quoted } from "../input.ts";
import type { JsonRecord } from "../json-records.ts";
import { callsOf } from "./otel-calls.ts";
import { type SpanWork, spansIn } from "./otel-spans.ts";
import { messagesOf } from "./otel-words.ts";

const SCHEMA = `
  CREATE TABLE spans (
    trace TEXT, id TEXT, parent TEXT, case_id TEXT, place TEXT, acts INTEGER, tool TEXT, args TEXT, UNIQUE (trace, id)
  );
  CREATE INDEX children ON spans (trace, parent);
  CREATE TABLE work (span INTEGER PRIMARY KEY, json TEXT, words TEXT);
  BEGIN`;

/** A span with no case takes that of its nearest ancestor, or else its trace's, if the trace has only one. */
const INHERIT_CASES = `
  WITH RECURSIVE known (trace, id, case_id) AS (
    SELECT trace, id, case_id FROM spans WHERE case_id IS NOT NULL
    UNION
    SELECT child.trace, child.id, known.case_id FROM known
    JOIN spans child ON child.trace = known.trace AND child.parent = known.id AND child.case_id IS NULL
  )
  UPDATE spans SET case_id = known.case_id FROM known
  WHERE spans.trace = known.trace AND spans.id = known.id AND spans.case_id IS NULL;

  UPDATE spans SET case_id = sole.case_id
  FROM (SELECT trace, min(case_id) AS case_id FROM spans GROUP BY trace HAVING count(DISTINCT case_id) = 1) sole
  WHERE spans.trace = sole.trace AND spans.case_id IS NULL;

  CREATE INDEX by_case ON spans (case_id)`;

/** A framework's span of a call may hold an MCP client's or server's span of the same call, with or without its arguments. */
const DROP_INNER_SPANS = `
  WITH RECURSIVE inside (trace, id, tool, args, outermost) AS (
    SELECT trace, id, tool, args, id FROM spans WHERE tool IS NOT NULL
    UNION
    SELECT child.trace, child.id, inside.tool, inside.args, inside.outermost FROM inside
    JOIN spans child ON child.trace = inside.trace AND child.parent = inside.id
    WHERE child.tool IS NULL OR (child.tool = inside.tool AND coalesce(child.args, inside.args) = inside.args)
  )
  DELETE FROM work WHERE span IN (
    SELECT spans.rowid FROM inside JOIN spans USING (trace, id)
    WHERE spans.tool IS NOT NULL AND spans.id != inside.outermost
  )`;

/** What a model is told inside a tool call, and what it answers, passes between programs. */
const DROP_INNER_WORDS = `
  WITH RECURSIVE inside (trace, id) AS (
    SELECT trace, id FROM spans WHERE tool IS NOT NULL
    UNION
    SELECT child.trace, child.id FROM inside JOIN spans child ON child.trace = inside.trace AND child.parent = inside.id
  )
  UPDATE work SET words = NULL
  WHERE words IS NOT NULL AND span IN (SELECT spans.rowid FROM inside JOIN spans USING (trace, id))`;

type TracedWork = SpanWork & { readonly trace: string };

interface WorkRow {
  readonly trace: string;
  readonly words: string | null;
  readonly case_id: string;
  readonly place: string;
  readonly json: string;
}

/**
 * Gathers OpenTelemetry spans into one run per conversation. A conversation's spans may lie anywhere in a file of any
 * size, so they wait in a temporary database, which SQLite removes however the process ends.
 */
export class Traces {
  readonly #db = new Database("").exec(SCHEMA);
  readonly #addSpan = this.#db.prepare("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
  readonly #addWork = this.#db.prepare("INSERT INTO work VALUES (?, ?, ?)");
  readonly #caseAttribute: string;
  #hasToolSpans = false;

  constructor(caseAttribute = "gen_ai.conversation.id") {
    this.#caseAttribute = caseAttribute;
  }

  add({ place, value }: JsonRecord): void {
    for (const { trace, id, parent, case: caseId, work } of at(place, () => spansIn(value, this.#caseAttribute))) {
      const { tool = null, args } = work?.executed ?? {};
      const acts = Boolean(tool || work?.reply?.calls.length || work?.showsCall);
      const call = [Number(acts), tool, args === undefined ? null : JSON.stringify(args)];
      this.#hasToolSpans ||= tool !== null;
      // An exporter that retries writes a span twice; the second changes nothing.
      const added = this.#addSpan.run(trace, id, parent ?? null, caseId ?? null, place, ...call);
      if (!work || added.changes === 0) continue;
      const { words, ...rest } = work;
      this.#addWork.run(added.lastInsertRowid, JSON.stringify(rest), words ? JSON.stringify(words) : null);
    }
  }

  *runs(file: string): Generator<RecordedRun> {
    this.#db.exec(INHERIT_CASES).exec(DROP_INNER_SPANS).exec(DROP_INNER_WORDS);
    const help = "name the attribute that holds the case id with `--case-attribute`";
    const caseless = this.#db
      .prepare<[], string>("SELECT place FROM spans WHERE case_id IS NULL AND acts")
      .pluck()
      .get();
    if (caseless) throw invalid(`a tool call is in a trace with no ${quoted(this.#caseAttribute)}`, help, caseless);

    const rows = this.#db.prepare<[], WorkRow>(
      `SELECT case_id, place, trace, json, words FROM spans CROSS JOIN work ON work.span = spans.rowid
       WHERE case_id IS NOT NULL ORDER BY case_id, spans.rowid`,
    );
    let first: WorkRow | undefined;
    let spans: TracedWork[] = [];
    for (const row of rows.iterate()) {
      if (first && first.case_id !== row.case_id) {
        yield runOf(first, spans, this.#hasToolSpans);
        [first, spans] = [row, []];
      }
      first ??= row;
      spans.push({
        ...(JSON.parse(row.json) as SpanWork),
        trace: row.trace,
        words: JSON.parse(row.words ?? "null") ?? undefined,
      });
    }
    if (!first) throw invalid(`holds no GenAI span in a trace with ${quoted(this.#caseAttribute)}`, help, file);
    yield runOf(first, spans, this.#hasToolSpans);
  }

  close(): void {
    this.#db.close();
  }
}

function runOf({ case_id: id, place }: WorkRow, unordered: readonly TracedWork[], hasToolSpans: boolean): RecordedRun {
  const spans = unordered.toSorted((a, b) => a.start - b.start);
  const start = spans[0]?.start ?? 0;
  const end = spans.reduce((latest, span) => Math.max(latest, span.end), start);
  // A model's failure that was not followed by another try ended the run.
  const error = spans.find((span) => span.error)?.error ?? spans.findLast((span) => span.reply)?.reply?.error;
  const calls = at(place, () => callsOf(id, spans, hasToolSpans || error !== undefined));
  const messages = messagesOf(spans.map((span, index) => ({ ...span, calls: calls[index]?.length ?? 0 })));
  return {
    place,
    case: id,
    at: Math.round(start),
    durationMs: Math.round(end - start),
    error,
    calls: calls.flat(),
    messages,
  };
}
