/** One manifest's status over its clusters, for every kind alike. Pure. */
import { uniq } from "es-toolkit/array";
import { type Condition, condition } from "../../core/health.ts";

export type PlacedState = "Succeeded" | "Pending" | "Failed";

export interface ClusterEntry {
  name: string;
  /** Anything but `Succeeded` and `Failed` counts as `Pending`. */
  state: string;
  message: string;
  /** The revision that the cluster has, and the one that it should have. Overrides make them differ between clusters. */
  revision?: string;
  wanted?: string;
}

export interface PlacedStatus {
  state: PlacedState;
  /** One for each placed cluster, by name. */
  clusters: (ClusterEntry & { state: PlacedState })[];
  conditions: Condition[];
}

const CONDITIONS = { DeployComplete: "Succeeded", DeployPending: "Pending", DeployFailed: "Failed" } as const;

/** Of several entries for one cluster the last counts. Those of clusters that are not placed do not. */
export function placedStatus(placement: readonly string[], entries: readonly ClusterEntry[]): PlacedStatus {
  if (placement.length === 0) throw new RangeError("An empty placement has no status.");
  const clusters = uniq(placement)
    .toSorted()
    .map((name) => {
      const entry = entries.findLast((each) => each.name === name) ?? {
        name,
        state: "Pending",
        message: "not applied yet",
      };
      const isDone = entry.state === "Succeeded" && entry.revision === entry.wanted;
      return {
        ...entry,
        state: entry.state === "Failed" ? ("Failed" as const) : isDone ? ("Succeeded" as const) : ("Pending" as const),
      };
    });
  const within = (wanted: PlacedState) => clusters.filter((each) => each.state === wanted);
  const state = (["Failed", "Pending"] as const).find((each) => within(each).length > 0) ?? "Succeeded";
  const conditions = Object.entries(CONDITIONS).map(([type, of]) => {
    const holds = of === "Succeeded" ? state === of : within(of).length > 0;
    const message = within(of).map(({ name, message: said }) => (of === "Succeeded" ? name : `${name}: ${said}`));
    return condition(type, holds, state, message.join("; "));
  });
  return { state, clusters, conditions };
}
