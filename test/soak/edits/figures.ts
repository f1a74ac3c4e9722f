/** The tables at the end of a run. Pure. */
import { type Entry, OUTCOMES } from "./author.ts";

function tableOf(entries: Entry[], heading: string, keyOf: (entry: Entry) => string): string[] {
  const groups = [...Map.groupBy(entries, keyOf)].toSorted(([a], [b]) => a.localeCompare(b));
  const rows = [...groups, ["all", entries] as const].map(([key, own]) => [
    key,
    own.length,
    ...OUTCOMES.map((outcome) => own.filter((entry) => entry.outcome === outcome).length),
  ]);
  return [[heading, "edits", ...OUTCOMES], ...rows].map(([key, ...counts]) =>
    [String(key).padEnd(22), ...counts.map((count) => String(count).padStart(8))].join(""),
  );
}

export function figuresOf(entries: Entry[], more: Record<string, number | string>): string {
  return [
    ...tableOf(entries, "kind", ({ kind }) => kind),
    "",
    ...tableOf(entries, "sort", ({ sort, adopts }) => (adopts ? "move, and adoption" : sort)),
    "",
    ...Object.entries(more).map(([key, value]) => `${key.padEnd(38)}${String(value).padStart(16)}`),
  ].join("\n");
}
