/** Ties the comparison to the list in docs/differences.md. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../components/core/objects.ts";
import { ROOT } from "./cases.ts";

/**
 * Edits the operator's objects, in place, into what holdfast should give. Saying what must be there, and not what to
 * ignore, keeps a listed difference from hiding an accidental one at the same place.
 */
export type Edit = (objects: KubeObject[]) => void;

/** The ids in one kind's tables whose last column says that the reference shows them. */
export function listedAsShown(kind: string): string[] {
  const page = readFileSync(join(ROOT, "docs/differences.md"), "utf8");
  const section = page.split(/^## /m).find((text) => text.startsWith(`${kind}\n`)) ?? "";
  return [...section.matchAll(/^\| `([\w-]+)` .*\| (\w+) +\|$/gm)].flatMap(([, id = "", shown]) => {
    if (shown !== "yes" && shown !== "no")
      throw new Error(`docs/differences.md: the row of ${id} must end in yes or no.`);
    return shown === "yes" ? [id] : [];
  });
}

/** The operator's objects with the listed differences made, and the ids of those that changed something. */
export function withDifferences(
  expected: KubeObject[],
  listed: string[],
  edits: Record<string, Edit>,
): { objects: KubeObject[]; shown: string[] } {
  const objects = structuredClone(expected);
  const shown = listed.filter((id) => {
    const before = structuredClone(objects);
    edits[id]?.(objects);
    return !isDeepStrictEqual(objects, before);
  });
  return { objects, shown };
}
