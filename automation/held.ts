/** What of a plan waits, under an id that any change to it changes. Pure. */
import type { Definition } from "../components/environment/load.ts";
import { digestOf } from "../components/kubernetes/compare.ts";
import type { Change } from "./changes.ts";
import type { Decision } from "./gate.ts";
import type { ManifestPlan, Plan } from "./plan.ts";
import { digestOfEntry } from "./scope.ts";

export interface HeldPlan {
  id: string;
  manifests: ManifestPlan[];
  others: Change[];
}

export function heldPlanOf(
  plan: Plan,
  { waiting, blocked }: Decision,
  { entries, settings }: Pick<Definition, "entries" | "settings">,
): HeldPlan | undefined {
  if (waiting.length === 0 && !blocked) return undefined;
  const manifests = plan.manifests.filter(({ id }) => waiting.includes(id));
  const others = blocked ? plan.others : [];
  // A plan masks secret values and leaves out what a create holds, so the manifests and the settings count too.
  const wanted = entries.filter(({ id }) => waiting.includes(id)).map(digestOfEntry);
  const content = manifests.map(({ id, state, changes }) => [id, state, changes.map(essenceOf)]);
  const id = digestOf([plan.environment, settings.digest, wanted, content, others.map(essenceOf)]).slice(0, 12);
  return { id, manifests, others };
}

/** A step's summary may count messages, which would make the plan another before anyone could approve it. */
function essenceOf(change: Change): Change {
  return change.action === "run"
    ? { ...change, subject: change.subject.replaceAll(/\d+(?= messages?\b)/g, "") }
    : change;
}
