/** What an image's tag says about its server. TeamCity's versions are `YYYY.N` or `YYYY.N.B`. */
import { tagOf } from "../../kubernetes/workloads/images.ts";

export interface Version {
  year: number;
  /** A month from 2022 to 2025, and a count before and since. */
  release: number;
  bugfix?: number;
}

export function versionOf(image: string): Version | undefined {
  const [, year, release, bugfix] = /^v?(20\d\d)\.(\d{1,2})(?:\.(\d+))?(?!\w)/.exec(tagOf(image) ?? "") ?? [];
  if (year === undefined) return undefined;
  return { year: Number(year), release: Number(release), ...(bugfix !== undefined && { bugfix: Number(bugfix) }) };
}

/** As JetBrains spells it: `2025.07.1`, but `2026.1.1`. */
export function formatVersion({ year, release, bugfix }: Version): string {
  const digits = year >= 2022 && year <= 2025 ? 2 : 1;
  const major = `${year}.${String(release).padStart(digits, "0")}`;
  return bugfix === undefined ? major : `${major}.${bugfix}`;
}

/** -1, 0 or 1 as `a` has an older data format than `b`, the same or a newer one. A bugfix never changes the format. */
export function compareMajor(a: Version, b: Version): number {
  return Math.sign(a.year - b.year || a.release - b.release);
}
