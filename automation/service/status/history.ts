/** An environment's history. Pure. */
import { isEqual } from "es-toolkit/predicate";
import type { HistoryEntry } from "../../plan/detail.ts";
import { count } from "../../plan/words.ts";

const MOST_ENTRIES = 100;
export const MOST_LINES = 60;

/** Newest first. Quiet passes and bursts of repairs must not push out who approved what. */
export function withEntry(history: HistoryEntry[], entry: HistoryEntry): HistoryEntry[] {
  const [latest, ...rest] = history;
  const essence = ({ type, result, message, by, lines }: HistoryEntry) => [type, result, message, by, lines];
  const isBurst =
    latest?.type === "repair" && entry.type === "repair" && Date.parse(entry.at) - Date.parse(latest.at) < 60_000;
  if (isBurst) {
    const times = latest.times + 1;
    const lines = [...latest.lines, ...entry.lines].slice(-MOST_LINES);
    return [{ ...entry, times, lines, message: `Put back ${count(times, "object")}.` }, ...rest];
  }
  if (latest?.type === "pass" && isEqual(essence(latest), essence(entry)))
    return [{ ...entry, times: latest.times + 1 }, ...rest];
  return [entry, ...history].slice(0, MOST_ENTRIES);
}
