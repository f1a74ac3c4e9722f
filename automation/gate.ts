/** Decides what of a plan may be applied. Pure. */
import type { Policy } from "../components/environment/settings.ts";
import { type Impact, worstOf } from "../components/kubernetes/kind.ts";
import { hasWork, type Plan } from "./plan.ts";

export interface Decision {
  /** The ids that are applied. */
  apply: string[];
  /** The ids with changes that wait for approval, or for a manifest that does. */
  waiting: string[];
  /** Nothing may be applied, since what waits belongs to no manifest and cannot be left out. */
  blocked: boolean;
}

export function allows(policy: Policy, impact: Impact, approved: boolean): boolean {
  if (policy === "report") return false;
  return approved || policy === "all" || (policy === "safe" && impact !== "destructive");
}

/** A manifest is applied whole or not at all, since its steps depend on each other. */
export function gate(plan: Plan, policy: Policy, approved: boolean): Decision {
  const blocked = plan.hasOtherWork && !allows(policy, worstOf(plan.others.map(({ impact }) => impact)), approved);
  const apply: string[] = [];
  const waiting: string[] = [];
  const unmade = new Set<string>();
  for (const manifest of plan.manifests.filter(hasWork)) {
    const ready = !blocked && allows(policy, manifest.impact, approved) && !manifest.needs.some((id) => unmade.has(id));
    (ready ? apply : waiting).push(manifest.id);
    if (!ready && manifest.changes.some(({ action }) => action === "create")) unmade.add(manifest.id);
  }
  return { apply, waiting, blocked };
}

/** The ids that the engine must neither change nor delete. */
export function heldBy(plan: Plan, { apply }: Decision): string[] {
  return plan.manifests.filter(({ id, state }) => state !== "unchanged" && !apply.includes(id)).map(({ id }) => id);
}
