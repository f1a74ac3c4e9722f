import type { Kind } from "../core/kind.ts";
import { idOf } from "../core/names.ts";
import { type KubeObject, type ObjectRef, refOf } from "../core/objects.ts";
import { aliasesOf, referencesOf } from "../kubernetes/objects/references.ts";
import type { Loaded } from "./problems.ts";

export interface Entry extends Checked {
  id: string;
  /** The ids of the entries that it is applied after. All of them come before it in the list. */
  needs: string[];
  /** The same, for those that it can do without. */
  follows: string[];
  /** Those whose changes wait for as long as it does. */
  holds?: string[];
  /** The same manifest on the clusters of its earlier stages. */
  earlier: string[];
}

/** Sorts manifests so that each follows what it refers to. A circle of references is cut where it closes. */
export function order(manifests: Checked[]): Entry[] {
  const copies = Map.groupBy(manifests, ({ source }) => source);
  const byCluster = [...Map.groupBy(manifests, ({ cluster }) => cluster)];
  const allOn = new Map(byCluster.map(([cluster, here]) => [cluster, here.map(({ manifest }) => manifest)]));
  const providers = new Map<string, Checked>();
  for (const checked of manifests) {
    const { manifest, rendered, kind, cluster } = checked;
    const provided = [
      ...aliasesOf(manifest as KubeObject),
      ...rendered.map(refOf),
      ...(kind.provides?.(manifest, allOn.get(cluster)!) ?? []),
    ];
    for (const ref of provided) providers.set(idOf(cluster, ref), checked);
  }

  const entries = new Map<Checked, Entry>();
  const entered = new Set<Checked>();
  function enter(checked: Checked): Entry | undefined {
    if (entered.has(checked)) return entries.get(checked);
    entered.add(checked);
    const { manifest, kind, rendered, cluster, source, placement } = checked;
    const all = allOn.get(cluster)!;
    const idsOf = (others: Checked[]) => [...new Set(others)].flatMap((other) => enter(other)?.id ?? []);
    const find = (references: ObjectRef[]) => references.flatMap((ref) => providers.get(idOf(cluster, ref)) ?? []);
    const earlier = idsOf(copies.get(source)!.filter((copy) => placement && copy.placement!.stage < placement.stage));
    const needs = idsOf(find([...rendered.flatMap(referencesOf), ...(kind.needs?.(manifest, all) ?? [])]));
    const follows = idsOf(find(kind.follows?.(manifest, all) ?? []));
    const holds = idsOf(find(kind.holds?.(manifest) ?? []));
    const entry = { ...checked, id: idOf(cluster, refOf(manifest)), needs, follows, holds, earlier };
    entries.set(checked, entry);
    return entry;
  }
  manifests.forEach(enter);
  return [...entries.values()];
}

export interface Placed extends Loaded {
  cluster: string;
  /** Left out for a manifest that names no placement. Stages count from 0. */
  placement?: { stage: number; soakMs: number };
}

/** A manifest on one cluster. */
export interface Checked extends Placed {
  kind: Kind;
  /** What a first install makes. */
  rendered: KubeObject[];
}
