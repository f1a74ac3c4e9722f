/** The files are the first manifests with a list of edits played over them, so any edit can be taken back. Pure. */
import { uniq } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import { countDangling, type Doc, labelOf } from "./documents.ts";
import type { Edit } from "./edit.ts";

export function replay(first: Doc[], edits: Edit[]): Doc[] {
  // Through JSON, so that no two manifests share a part.
  const docs = JSON.parse(JSON.stringify(first)) as Doc[];
  for (const edit of edits) edit.apply(docs);
  const taken = new Set(docs.flatMap(({ manifest, isLeftover }) => (isLeftover ? [] : labelOf(manifest))));
  return docs.filter(({ manifest, isLeftover }) => !isLeftover || !taken.has(labelOf(manifest)));
}

export interface Reach {
  /** The manifests that it changes. A move between files changes none. */
  roles: string[];
  isNothing: boolean;
  /** A name leaves the first environment. */
  removes: boolean;
  dangles: boolean;
  adopts: boolean;
}

export function reachOf(edit: Edit, before: Doc[]): Reach {
  const after = replay(before, [edit]);
  const differing = (these: Doc[], those: Doc[]) =>
    these.filter(
      (doc) => !those.some((each) => each.isAdopted === doc.isAdopted && isEqual(each.manifest, doc.manifest)),
    );
  const labels = new Set(after.flatMap(({ manifest, isAdopted }) => (isAdopted ? [] : labelOf(manifest))));
  const [gone, come] = [differing(before, after), differing(after, before)];
  return {
    roles: uniq([...gone, ...come].map(({ role }) => role)),
    isNothing: isEqual(before, after),
    removes: gone.some(({ manifest }) => !labels.has(labelOf(manifest))),
    dangles: countDangling(after) > countDangling(before),
    adopts: come.some(({ isAdopted }) => isAdopted),
  };
}

/** Makes the files say what was last applied of one manifest. */
export function keeping(applied: Doc): Edit {
  const label = labelOf(applied.manifest);
  return {
    role: applied.role,
    says: `keep ${label} as it was applied`,
    apply(docs) {
      const manifest = structuredClone(applied.manifest);
      const present = docs.find((doc) => labelOf(doc.manifest) === label);
      if (present) present.manifest = manifest;
      else docs.push({ role: applied.role, file: "leftovers", manifest, isLeftover: true });
    },
  };
}
