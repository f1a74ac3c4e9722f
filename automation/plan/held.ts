/** What of a plan waits for approval, under an id that any change to it changes. Pure. */
import { digestOf } from "../../components/core/compare.ts";
import type { Definition } from "../../components/environment/load.ts";
import type { Change } from "./changes.ts";
import { type Decision, gate } from "./gate.ts";
import type { ManifestPlan, Plan } from "./plan.ts";
import { digestOfEntry } from "./scope.ts";

export interface HeldPlan {
  id: string;
  manifests: ManifestPlan[];
  others: Change[];
}

/** It has just what an approval would apply, and so nothing that waits for a refused or paused manifest. */
export function heldPlanOf(
  plan: Plan,
  { waiting, reasons, blocked }: Decision,
  { entries, settings }: Pick<Definition, "entries" | "settings">,
): HeldPlan | undefined {
  const ids = new Set(waiting).intersection(new Set(gate(plan, "all", true).apply));
  if (ids.size === 0 && !blocked) return undefined;
  const manifests = plan.manifests
    .filter(({ id }) => ids.has(id))
    .map((each) => ({ ...each, notes: [...each.notes, ...(each.id in reasons ? [reasons[each.id]!] : [])] }));
  const others = blocked ? plan.others : [];
  // A plan masks secret values and leaves out what a create holds, so the manifests and the settings count too.
  const wanted = entries.filter(({ id }) => ids.has(id)).map(digestOfEntry);
  const content = manifests.map(({ id, state, impact, changes }) => digestOf([id, state, impact, essenceOf(changes)]));
  const all = [plan.environment, settings.digest, wanted.toSorted(), content.toSorted(), essenceOf(others)];
  return { id: digestOf(all).slice(0, 12), manifests, others };
}

/** Counts, the names of pods and the engine's order all move on, and would make it another plan before anyone could approve it. */
function essenceOf(changes: Change[]): string[] {
  const uncounted = (text = "") => text.replaceAll(/(?<![\w"/-])\d+(?: ([a-z]+?)s?)?(?![\w"/-])/g, "# $1");
  return changes
    .map((change) => digestOf({ ...change, stake: uncounted(change.stake), restarts: change.restarts.length > 0 }))
    .toSorted();
}
