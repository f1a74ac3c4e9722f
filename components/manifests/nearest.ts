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
    const edits = editsBetween(word.toLowerCase(), candidate.toLowerCase());
    if (edits < fewest) [best, fewest] = [candidate, edits];
  }
  return best;
}

/** Two swapped letters are one slip, so `nmae` is nearer to `name` than to `image`. */
function editsBetween(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && [...a].sort().join("") === [...b].sort().join("") ? 1 : edits;
}
