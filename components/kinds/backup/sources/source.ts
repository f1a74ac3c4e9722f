/** The half of a source that runs in holdfast: what its runner needs, and how a backup is restored. */
import type { V1Container, V1PodSpec, V1PolicyRule } from "@kubernetes/client-node";
import type { Backup, Restore, RestoreOptions } from "../../../core/backups.ts";
import type { Cluster } from "../../../kubernetes/client/cluster.ts";
import type { Finding } from "../../../core/findings.ts";
import type { Manifest } from "../../../core/format.ts";
import type { Surroundings } from "../../../core/kind.ts";
import type { KubeObject, ObjectRef } from "../../../core/objects.ts";
import type { DriverConfig } from "../runner-config.ts";
import type { Schedule } from "../schedule.ts";

export interface Source {
  /** What is backed up, and what is not. */
  what: string;
  driver: DriverConfig;
  /** When this changes, the schedule's earlier backups are no longer its own. */
  identity: unknown;
  /** Goes before the schedule's name in the names of its backups. */
  prefix?: string;
  /** Their fields are relative to the source's. `unresolved` is about other manifests. */
  findings?: Finding[];
  unresolved?: Finding[];
  /** Manifests that are applied first, beyond the target. */
  needs?: ObjectRef[];
  /** What it backs up, where that is another kind. */
  target?: Target;
  /** `objects` are the target's. They are missing when it cannot be found. */
  wire(schedule: Schedule, objects?: KubeObject[]): Wiring;
  /** How much a backup holds, in any unit, if its record tells. */
  sizeOf?(backup: Backup): number | undefined;
  planRestore(request: RestoreRequest): Promise<Restore>;
}

export interface Target {
  ref: ObjectRef;
  /** The objects that matter, from its manifest. */
  declared(manifest: Manifest): KubeObject[];
  /** The same, from the cluster. */
  live(cluster: Cluster): Promise<KubeObject[] | undefined>;
}

export interface Wiring {
  /** Beyond the rights to the objects that the driver's template makes. */
  rules?: V1PolicyRule[];
  accountAnnotations?: Record<string, string>;
  pod?: Partial<V1PodSpec>;
  container?: Pick<V1Container, "env" | "volumeMounts">;
  /** What holds or lists the backups, and so outlives the schedule. */
  kept?: KubeObject[];
  /** The claim whose replacement marks a fresh start. */
  originClaim?: string;
  drill?: Pick<Wiring, "rules" | "pod" | "container"> & { files: Record<string, string> };
  /** Their fields are relative to the source's. */
  findings?: Finding[];
}

export interface RestoreRequest extends RestoreOptions {
  backup: Backup;
  schedule: Schedule;
  cluster: Cluster;
  around: Surroundings;
}

export function allow(resource: string, verbs: string[], names?: string[], group = ""): V1PolicyRule {
  return { apiGroups: [group], resources: [resource], verbs, resourceNames: names };
}
