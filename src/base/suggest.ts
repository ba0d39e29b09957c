import { distance } from "fastest-levenshtein";

/** The candidate that a mistyped word most likely meant, if any is close. */
export function closest(
  word: string,
  candidates: Iterable<string>,
  maxEdits = Math.max(2, Math.floor(word.length / 3)),
): string | undefined {
  let best: string | undefined;
  let bestDistance = maxEdits + 1;
  for (const candidate of candidates) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < bestDistance) [best, bestDistance] = [candidate, edits];
  }
  return best;
}

/** Help for an unknown word: the likely one, or else the choices. */
export function suggest(word: string, candidates: Iterable<string>): string | undefined {
  const choices = [...candidates];
  const likely = closest(word, choices);
  if (likely !== undefined) return `did you mean \`${likely}\`?`;
  return choices.length === 0 ? undefined : `use one of ${choices.map((choice) => `\`${choice}\``).join(", ")}`;
}
