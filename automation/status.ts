/** How each manifest is doing, from the clusters alone. It starts no Pulumi process and needs no passphrase. */
import { type Assessed, assessEnvironment } from "../components/environment/assess.ts";
import { loadEnvironment } from "../components/environment/load.ts";
import { formatFinding, formatPath, isRefusal } from "../components/kubernetes/findings.ts";
import { type Condition, condition, type Health } from "../components/kubernetes/kind.ts";
import { labelOf, refOf } from "../components/kubernetes/objects.ts";
import { labelOfName } from "./events.ts";
import { healthReader } from "./health.ts";
import { reach } from "./pass.ts";
import type { Project } from "./project.ts";

export interface ManifestStatus {
  id: string;
  label: string;
  cluster: string;
  /** `Absent` has never been applied, or was destroyed. `Pending` is healthy, but not what its manifest says. */
  state: Health["state"] | "Absent" | "Pending" | "Paused" | "Refused";
  summary: string;
  conditions: Condition[];
  details: Record<string, string>;
}

export async function statusOf({ root, name: project }: Project, environment: string): Promise<ManifestStatus[]> {
  const definition = await loadEnvironment(root, environment);
  await Promise.all(
    [...new Set(definition.entries.map(({ cluster }) => cluster))].map((each) => reach(definition, each)),
  );
  const [assessed, healths] = await Promise.all([
    assessEnvironment(definition, { project }),
    Promise.all(definition.entries.map(healthReader(definition))),
  ]);
  return assessed.map((each, index) => combine(each, healths[index]!));
}

export function combine({ entry, verdict }: Pick<Assessed, "entry" | "verdict">, health: Health): ManifestStatus {
  const parts = verdict.phases.flat();
  const children = parts.filter((part) => part.part === "object");
  const pending = parts.flatMap((part) => {
    if (part.part === "resource") {
      const fields = part.unmet.map(({ path }) => formatPath(path)).join(", ");
      return part.effect?.summary ?? (!part.exists ? "create it" : fields ? `change ${fields}` : []);
    }
    if (part.part !== "object") return (part.part === "task" && part.due?.summary) || [];
    const label = labelOf(refOf(part.object));
    return !part.exists ? `create ${label}` : part.unmet.length > 0 ? `update ${label}` : [];
  });
  const refused = verdict.findings.find(isRefusal);
  const absent =
    children.length > 0 && children.every(({ exists, retain }) => !exists || (retain && children.length > 1));

  const [state, reconciled] = ((): [ManifestStatus["state"], Condition] => {
    const reconcile = (holds: boolean | undefined, reason: string, message?: string) =>
      condition("ReconcileSuccess", holds, reason, message);
    if (verdict.paused) return ["Paused", reconcile(undefined, "Paused", "it is left as it is")];
    if (refused) return ["Refused", reconcile(false, "Refused", formatFinding(refused))];
    if (absent) return ["Absent", reconcile(undefined, "Initialising", "not applied yet")];
    if (pending.length === 0) return [health.state, reconcile(true, "Success")];
    const next = reconcile(false, "Pending", `the next pass will ${pending.join(", ")}`);
    return [health.state === "Healthy" ? "Pending" : health.state, next];
  })();

  const { id, cluster } = entry;
  const summary = state === health.state ? health.summary : reconciled.message;
  const conditions = [...health.conditions, reconciled];
  return { id, label: labelOfName(id), cluster, state, summary, conditions, details: health.details ?? {} };
}
