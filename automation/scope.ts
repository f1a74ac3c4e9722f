/** Which manifests a pass must look at, when a watch vouches for the rest. Pure. */
import type { Definition } from "../components/environment/load.ts";
import type { Entry } from "../components/environment/order.ts";
import { digestOf } from "../components/kubernetes/compare.ts";

/** What an earlier pass was planned from. */
export interface Basis {
  settings: string;
  /** By id. */
  manifests: Record<string, string>;
}

export function digestOfEntry({ id, manifest, rendered, placement, needs, follows, earlier }: Entry): string {
  return digestOf([id, manifest, rendered, placement, needs, follows, earlier]);
}

export function basisOf({ settings, entries }: Pick<Definition, "settings" | "entries">): Basis {
  return {
    settings: settings.digest,
    manifests: Object.fromEntries(entries.map((entry) => [entry.id, digestOfEntry(entry)])),
  };
}

/**
 * The ids that were edited or are `suspect`, with all that depends on those and all that they depend on. Undefined
 * means everything: the engine can order a removal, and drop or add a provider, only when it sees the whole program.
 */
export function scopeOf(entries: Entry[], before: Basis, now: Basis, suspect: string[]): string[] | undefined {
  const isGone = (id: string) => !(id in now.manifests);
  if (before.settings !== now.settings || [...Object.keys(before.manifests), ...suspect].some(isGone)) return undefined;

  const scope = new Set([
    ...suspect,
    ...Object.keys(now.manifests).filter((id) => before.manifests[id] !== now.manifests[id]),
  ]);
  const prerequisitesOf = ({ needs, follows, earlier }: Entry) => [...needs, ...follows, ...earlier];
  // Entries come after what they depend on, so one sweep in each direction is enough.
  for (const entry of entries) if (prerequisitesOf(entry).some((id) => scope.has(id))) scope.add(entry.id);
  // Guards compare the manifests of such a kind with each other.
  const rivals = new Set(entries.flatMap(({ id, kind }) => (scope.has(id) && kind.provides ? kind : [])));
  for (const { id, kind } of entries) if (rivals.has(kind)) scope.add(id);
  for (const entry of entries.toReversed())
    if (scope.has(entry.id)) for (const id of prerequisitesOf(entry)) scope.add(id);

  return entries.some(({ id, kind }) => scope.has(id) && kind.outsideKubernetes) ? undefined : [...scope];
}
