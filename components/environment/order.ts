import { idOf } from "../kubernetes/names.ts";
import { keyOf, type KubeObject, type ObjectRef, refOf } from "../kubernetes/objects.ts";
import { aliasesOf, referencesOf } from "../kubernetes/references.ts";
import type { Checked } from "./check.ts";

/** A manifest on a cluster. */
export interface Entry extends Checked {
  id: string;
  cluster: string;
  /** The ids of the entries that it is applied after. All of them come before it in the list. */
  needs: string[];
  /** The same, for those that it can do without. */
  follows: string[];
}

/** Sorts manifests so that each follows what it refers to. A circle of references is cut where it closes. */
export function order(manifests: Checked[], cluster: string): Entry[] {
  const all = manifests.map(({ manifest }) => manifest);
  const providers = new Map<string, Checked>();
  for (const checked of manifests) {
    const provided = [...aliasesOf(checked.manifest as KubeObject), ...checked.rendered.map(refOf)];
    for (const ref of [...provided, ...(checked.kind.provides?.(checked.manifest, all) ?? [])]) {
      providers.set(keyOf(ref), checked);
    }
  }

  const entries = new Map<Checked, Entry>();
  const entered = new Set<Checked>();
  function place(checked: Checked): Entry | undefined {
    if (entered.has(checked)) return entries.get(checked);
    entered.add(checked);
    const { manifest, kind, rendered } = checked;
    const idsOf = (references: ObjectRef[]) =>
      [...new Set(references.flatMap((ref) => providers.get(keyOf(ref)) ?? []))].flatMap(
        (other) => place(other)?.id ?? [],
      );
    const needs = idsOf([...rendered.flatMap(referencesOf), ...(kind.needs?.(manifest, all) ?? [])]);
    const follows = idsOf(kind.follows?.(manifest, all) ?? []);
    const entry = { ...checked, id: idOf(cluster, refOf(manifest)), cluster, needs, follows };
    entries.set(checked, entry);
    return entry;
  }
  manifests.forEach(place);
  return [...entries.values()];
}
