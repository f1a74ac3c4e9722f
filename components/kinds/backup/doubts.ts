/** Tells a backup that may be of an emptied source. Pure. */
import type { Stored } from "./retention.ts";
import type { Source } from "./schedule.ts";

/** `earlier` is newest first. */
export function doubtOf(backup: Stored, earlier: Stored[], sizeOf: Source["sizeOf"]): string | undefined {
  if (backup.phase !== "Succeeded") return undefined;
  const good = earlier.filter(({ phase }) => phase === "Succeeded");
  const before = good.find(({ origin }) => origin && backup.origin && origin !== backup.origin);
  if (before)
    return `Its source was replaced by a new, empty one after ${before.name}, which is the last backup from before that.`;
  const size = sizeOf?.(backup);
  const fuller = size === undefined ? undefined : good.find((each) => (sizeOf!(each) ?? 0) >= 2 * size);
  return fuller && `It holds at most half of what ${fuller.name} does, so its source may have been emptied.`;
}
