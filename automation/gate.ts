/** Decides what of a plan may be applied. Pure. */
import type { Policy } from "../components/environment/settings.ts";
import { type Impact, worstOf } from "../components/kubernetes/kind.ts";
import { clusterOfId } from "../components/kubernetes/names.ts";
import { labelOfName } from "../components/runtime/urns.ts";
import { hasWork, type Plan } from "./plan.ts";

export interface Decision {
  /** The ids that are applied. */
  apply: string[];
  /** The ids with changes that wait for approval, or for a manifest that does. */
  waiting: string[];
  /** Nothing may be applied, since what waits belongs to no manifest and cannot be left out. */
  blocked: boolean;
}

function allows(policy: Policy, impact: Impact, approved: boolean, inWindow: boolean): boolean {
  if (policy === "report" || approved) return policy !== "report";
  if (policy === "approve" || (impact !== "safe" && !inWindow)) return false;
  return policy === "all" || impact !== "destructive";
}

/** A manifest is applied whole or not at all, since its steps depend on each other. */
export function gate(plan: Plan, policy: Policy, approved: boolean, inWindow = true): Decision {
  const blocked =
    plan.hasOtherWork && !allows(policy, worstOf(plan.others.map(({ impact }) => impact)), approved, inWindow);
  const apply: string[] = [];
  const waiting: string[] = [];
  const unmade = new Set<string>();
  const behind = new Set(plan.manifests.flatMap(({ id, state }) => (state === "unchanged" ? [] : id)));
  for (const manifest of plan.manifests.filter(hasWork)) {
    const ready =
      !blocked &&
      !manifest.earlier.some((id) => behind.has(id)) &&
      allows(policy, manifest.impact, approved, inWindow) &&
      !manifest.needs.some((id) => unmade.has(id));
    (ready ? apply : waiting).push(manifest.id);
    if (ready) behind.delete(manifest.id);
    if (!ready && manifest.changes.some(({ action }) => action === "create")) unmade.add(manifest.id);
  }
  return { apply, waiting, blocked };
}

export function waitingFor(id: string): string {
  return `It waits for ${labelOfName(id)} on ${clusterOfId(id)}.`;
}

/** By id, the earlier stage that each of those waits for. */
export function stagedBehind(plan: Plan, decision: Decision): Record<string, string> {
  const held = new Set(heldBy(plan, decision));
  return Object.fromEntries(
    plan.manifests.flatMap(({ id, earlier }) => {
      const cause = decision.waiting.includes(id) ? earlier.find((each) => held.has(each)) : undefined;
      return cause ? [[id, waitingFor(cause)]] : [];
    }),
  );
}

/** The ids that the engine must neither change nor delete. */
export function heldBy(plan: Plan, { apply }: Pick<Decision, "apply">): string[] {
  const applied = new Set(apply);
  return plan.manifests.filter(({ id, state }) => state !== "unchanged" && !applied.has(id)).map(({ id }) => id);
}
