/** What must wait because something else does. Pure. */
import { clusterOfId } from "../../components/core/names.ts";
import { labelOfId, labelOfName } from "../../components/runtime/urns.ts";
import { areCopies } from "./lineage.ts";
import { hasWork, type ManifestPlan, type Plan } from "./plan.ts";

/**
 * `waitingIds` are the manifests that wait or have failed, and `done` those that are applied already. Gives, by id, why each
 * further manifest with work must wait.
 */
export function holdBack(
  { manifests }: Plan,
  waitingIds: Iterable<string>,
  done = new Set<string>(),
): Map<string, string> {
  const byId = new Map(manifests.map((each) => [each.id, each]));
  const waiting = new Set(waitingIds);
  const isStill = ({ id, state }: ManifestPlan) => waiting.has(id) || ["refused", "paused", "skipped"].includes(state);
  const isLeftOut = (id: string) => byId.has(id) && isStill(byId.get(id)!);
  const renamed = renamesIn(manifests);
  const reasons = new Map<string, string>();

  for (let before = -1; before !== waiting.size;) {
    before = waiting.size;
    const pins = pinsOf(manifests.filter(isStill), byId);
    const holders = manifests.filter((each) => each.holds?.length && isStill(each));
    const removal = manifests.find(({ id, deletes }) => deletes && waiting.has(id))?.id;

    function reasonFor({ id, needs, earlier, heirs, deletes, isAbsent }: ManifestPlan): string | undefined {
      // What a refused or paused manifest has now can be built on, but what it was going to become cannot.
      const blocks = (need: string) => waiting.has(need) || (isLeftOut(need) && (deletes || byId.get(need)!.isAbsent));
      const cause = earlier.find(isLeftOut) ?? needs.find(blocks);
      if (cause) return `It waits for ${labelOfName(cause)} on ${clusterOfId(cause)}.`;
      const holder = isAbsent ? undefined : holders.find(({ holds }) => holds!.includes(id));
      if (holder) return `It changes only together with ${labelOfId(holder.id)}.`;
      const heir = heirs.find(isLeftOut);
      if (heir) return `It stays until ${labelOfId(heir)}, which may replace it, is applied.`;
      const former = renamed.get(id);
      if (former && waiting.has(former)) return `It replaces ${labelOfId(former)}, and waits with it.`;
      if (deletes && removal) return `Removals go together, and that of ${labelOfId(removal)} waits.`;
      return deletes && pins.has(id)
        ? `${labelOfId(pins.get(id)!)} is left as it is, and still depends on it.`
        : undefined;
    }
    for (const manifest of manifests.filter((each) => hasWork(each) && !done.has(each.id))) {
      const reason = waiting.has(manifest.id) ? undefined : reasonFor(manifest);
      if (!reason) continue;
      waiting.add(manifest.id);
      reasons.set(manifest.id, reason);
    }
  }
  return reasons;
}

/** From a new manifest to the removed one whose dependents now need it instead. */
function renamesIn(manifests: ManifestPlan[]): Map<string, string> {
  const hasMoved = (from: string, to: string) =>
    manifests.some(({ dependsOn, needs }) => dependsOn.includes(from) && needs.includes(to));
  return new Map(
    manifests.flatMap(({ id, heirs }) => heirs.filter((heir) => hasMoved(id, heir)).map((heir) => [heir, id] as const)),
  );
}

/**
 * The engine silently keeps whatever an excluded resource depends on in state. Gives, for each such manifest, one that
 * is left out and depends on it. The ties between stages do not count, since a pass cuts those first.
 */
function pinsOf(leftOut: ManifestPlan[], byId: Map<string, ManifestPlan>): Map<string, string> {
  const pins = new Map<string, string>();
  function follow(from: string, root: string): void {
    for (const id of byId.get(from)?.dependsOn ?? []) {
      if (pins.has(id) || areCopies(id, from)) continue;
      pins.set(id, root);
      follow(id, root);
    }
  }
  for (const { id } of leftOut) follow(id, id);
  return pins;
}
