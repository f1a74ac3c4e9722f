/** Plans for unit tests. */
import type { Change } from "../../automation/plan/changes.ts";
import type { ManifestPlan, Plan } from "../../automation/plan/plan.ts";
import type { Impact } from "../../components/core/impact.ts";

export function manifestPlan(id: string, impact: Impact, more: Partial<ManifestPlan> = {}): ManifestPlan {
  return {
    id,
    label: id,
    state: "changed",
    impact,
    changes: [],
    problems: [],
    notes: [],
    needs: [],
    earlier: [],
    dependsOn: [],
    heirs: [],
    deletes: more.state === "removed",
    isAbsent: false,
    ...more,
  };
}

export function planWith(...manifests: ManifestPlan[]): Plan {
  return { environment: "e", manifests, others: [], hasOtherWork: false };
}

export function change(action: Change["action"], impact: Impact, more: Partial<Change> = {}): Change {
  return { action, impact, subject: "x", drift: false, fields: [], restarts: [], ...more };
}
