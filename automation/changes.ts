/** Describes one engine step for people, and classes it as safe, disruptive or destructive. */
import get from "es-toolkit/compat/get";
import toPath from "es-toolkit/compat/toPath";
import { isEqual, isPlainObject } from "es-toolkit/predicate";
import { MASK, type PartReport } from "../components/environment/report.ts";
import type { Difference } from "../components/kubernetes/compare.ts";
import { formatPath } from "../components/kubernetes/findings.ts";
import { type Effect, type Impact, worstOf } from "../components/kubernetes/kind.ts";
import { isMark } from "../components/kubernetes/marks.ts";
import { isWrappedSecret, type StoredResource } from "../components/runtime/state.ts";
import { COMMAND_TYPE, isInCloud, labelOfName, manifestOf, nameOf } from "../components/runtime/urns.ts";
import { type EngineStep, type Operation } from "./events.ts";

export interface FieldChange {
  path: string;
  from?: unknown;
  to?: unknown;
  /** The live value was changed by someone else, and is being put back. */
  drift: boolean;
}

export interface Change {
  /** `keep` leaves the object in the cluster and stops managing it, as `abandon` does in a cloud. `run` is a step. */
  action: Operation | "adopt" | "keep" | "abandon" | "run";
  /** The object, or what the step does. */
  subject: string;
  impact: Impact;
  /** What may be lost, as the live state shows it. */
  stake?: string;
  /** It was deleted or edited by someone else. */
  drift: boolean;
  fields: FieldChange[];
  /** The pods that restart. */
  restarts: string[];
}

/** Whatever is not listed may hold data or an address, so losing it is destructive. */
const LOSS: Partial<Record<string, Impact>> = Object.fromEntries([
  ...kindsOf("disruptive", "Deployment DaemonSet ReplicaSet Pod Job"),
  ...kindsOf("safe", "Role RoleBinding ClusterRole ClusterRoleBinding ServiceAccount NetworkPolicy CronJob"),
  ...kindsOf("safe", "PodDisruptionBudget HorizontalPodAutoscaler LimitRange ResourceQuota PriorityClass"),
]);

function kindsOf(impact: Impact, kinds: string): [string, Impact][] {
  return kinds.split(" ").map((kind) => [kind, impact]);
}

export interface Facts {
  part?: PartReport;
  stored?: StoredResource;
  /** What a teardown would do. */
  effect?: Effect;
}

/** Gives nothing for a step that only keeps Pulumi's records, such as a component or a task that is not due. */
export function changeOf(step: EngineStep, { part, stored, effect }: Facts): Change | undefined {
  const { operation, type, urn } = step;
  const blank = { impact: "safe", drift: false, fields: [], restarts: [] } satisfies Partial<Change>;
  if (type.startsWith("holdfast:") || type.startsWith("pulumi:") || part?.bookkeeping) return undefined;
  const isOurs = manifestOf(urn) !== undefined;
  if (type === COMMAND_TYPE && isOurs) {
    const does = operation === "delete" ? effect : part?.due;
    return does && { ...blank, action: "run", subject: does.summary, impact: does.impact, stake: does.stake };
  }

  const kind = type.split(":").at(-1)!;
  const change = { ...blank, action: operation, subject: isOurs ? labelOfName(nameOf(urn)) : `${kind} ${nameOf(urn)}` };
  if (part?.changes && operation !== "replace") {
    const fields = part.changes.map((gap) => ({ ...gap, path: formatPath(gap.path) }));
    const subject = part.due ? `${change.subject}: ${part.due.summary}` : change.subject;
    const action = operation === "create" && part.exists ? "adopt" : operation;
    const drift = fields.some((field) => field.drift) || (action === "create" && stored !== undefined);
    return { ...change, action, subject, fields, drift, impact: part.due?.impact ?? "safe", stake: part.due?.stake };
  }
  const restarts = part?.restarts ?? [];
  const restarting = restarts.length > 0 ? "disruptive" : "safe";
  switch (operation) {
    case "create": {
      if (!part?.exists) return { ...change, drift: stored !== undefined };
      const fields = (part.unmet ?? []).map((gap) => ({ ...gap, path: formatPath(gap.path), drift: false }));
      return { ...change, action: "adopt", fields, restarts, impact: restarting };
    }
    case "delete":
      return stored?.retainOnDelete
        ? { ...change, action: isInCloud(type) ? "abandon" : "keep" }
        : { ...change, impact: LOSS[kind] ?? "destructive" };
    case "update":
    case "replace": {
      const fields = fieldsOf(step, stored, part?.besideSecrets);
      const impact =
        operation === "replace" ? (LOSS[kind] ?? "destructive") : (impactOfEdit(kind, fields) ?? restarting);
      const drift = fields.some((field) => field.drift);
      const { impact: own = "safe", stake = part?.due?.summary } = part?.due ?? {};
      return { ...change, impact: worstOf([impact, own]), stake, fields, restarts, drift };
    }
  }
}

export function impactOfEdit(kind: string, fields: Omit<FieldChange, "drift">[]): Impact | undefined {
  const at = (path: string) => fields.find((field) => field.path === path);
  const type = kind === "Service" ? at("spec.type") : undefined;
  const losesAddress = type?.from === "LoadBalancer" || (type?.from === "NodePort" && type.to !== "LoadBalancer");
  if (losesAddress) return "destructive";
  const replicas = at("spec.replicas");
  return replicas && Number(replicas.to) < Number(replicas.from) ? "disruptive" : undefined;
}

function fieldsOf(
  { paths, refreshedPaths, before, after }: EngineStep,
  stored?: StoredResource,
  known: Difference[] = [],
): FieldChange[] {
  return paths
    .filter((path) => !isMark(String(toPath(path).at(-1))))
    .map((path) => {
      const [was, from, to] = [stored?.inputs, before, after].map((inputs) => valueAt(inputs, path));
      // Events mask a secret, but the refresh still says whether it found one changed.
      const drift = from === MASK ? refreshedPaths.includes(path) : !isEqual(was, from);
      const clear = to === MASK ? known.find((gap) => formatPath(gap.path) === path) : undefined;
      return { from, to, ...clear, path, drift };
    });
}

function valueAt(inputs: unknown, path: string): unknown {
  let value = inputs;
  for (const key of toPath(path)) value = masked(value) === MASK ? MASK : get(value, [key]);
  return masked(value);
}

export function masked(value: unknown): unknown {
  if (isWrappedSecret(value)) return MASK;
  if (Array.isArray(value)) return value.map(masked);
  return isPlainObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, masked(item)]))
    : value;
}
