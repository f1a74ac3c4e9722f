import { distance } from "fastest-levenshtein";

/** The candidate that `word` is most likely a misspelling of, if any is close enough. Case costs nothing. */
export function nearest(
  word: string,
  candidates: Iterable<string>,
  maxEdits = Math.max(2, Math.floor(word.length / 3)),
): string | undefined {
  let best: string | undefined;
  // Replacing every letter of a short word is no resemblance.
  let fewest = Math.min(maxEdits + 1, word.length);
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= fewest) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < fewest) [best, fewest] = [candidate, edits];
  }
  return best;
}
