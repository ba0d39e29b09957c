// Guesses from names and values, for a person who is about to edit a draft.

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

/** Verbs that say "read" even after a prefix, as in `crm_get_customer`. */
const READ_VERBS = words("get list search find lookup fetch retrieve describe calculate");
/** These are nouns too, as in `cut_check`, so they count only at the start. */
const LEADING_READ_VERBS = words(`check look read query view show count compute estimate inspect browse preview
  compare validate explain think is has can`);
const READ_NOUNS = words("count total stats statistics");
/** Seldom a noun, so a sign of a write wherever it stands. */
const WRITE_VERBS =
  words(`create update delete remove add set put insert append push pop replace edit modify send save write
  cancel submit approve reject assign mark reset clear purge increment decrement bump execute exec run apply lock unlock
  reserve acquire claim consume start stop enable disable publish sync upsert`);
/** These bring in a second verb, as in `get_or_open`, or change the first, as in `check_in`. */
const JOINERS = words("and or then");
const PARTICLES = words("in out off");

const PROSE_NOUNS = words("message body text reply note notes comment memo summary description subject explanation");
const CODE_NOUNS = words("sql query command code script expression address path url");
/** The mean number of words from which text is long, and the same for an argument whose name suggests prose. */
const LONG_TEXT = 12;
const NAMED_TEXT = 3;

/** Whether a tool's name says that it only reads. A namespace, as in `calendar.search_events`, is passed over. */
export function looksLikeRead(tool: string): boolean {
  const all = wordsOf(tool.split(/[./:]|__/).at(-1) ?? "");
  const [first = "", second = ""] = all;
  if (all.some((word) => WRITE_VERBS.has(word) || JOINERS.has(word))) return false;
  if (first === "check" && PARTICLES.has(second)) return false;
  // A bare `query` runs whatever it is given.
  if (LEADING_READ_VERBS.has(first)) return first !== "query" || all.length > 1;
  if (READ_VERBS.has(first) || all.slice(1, -1).some((word) => READ_VERBS.has(word))) return true;
  return all.length > 2 && READ_NOUNS.has(all.at(-1) ?? "");
}

/** Whether an argument of text holds sentences. `meanWords` is known where its values have been seen. */
export function looksLikeProse(argument: string, meanWords?: number): boolean {
  const noun = wordsOf(argument).at(-1) ?? "";
  if (PROSE_NOUNS.has(noun)) return meanWords === undefined || meanWords >= NAMED_TEXT;
  return !CODE_NOUNS.has(noun) && (meanWords ?? 0) >= LONG_TEXT;
}

/** How many plain words a text has. Numbers, ids and markup are not counted. */
export function wordCount(text: string): number {
  return text.split(/\s+/).filter((word) => /^[\p{L}'’-]+[,.;:!?]?$/u.test(word)).length;
}

function wordsOf(name: string): string[] {
  return name
    .split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/)
    .filter((word) => word !== "")
    .map((word) => word.toLowerCase());
}
