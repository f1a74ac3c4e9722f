/** The half of a source that runs in the cluster. It is bundled into the runner, so it imports little. */
import type { KubernetesApi } from "../../../core/cluster.ts";
import type { Stored } from "../retention.ts";
import type { RunnerConfig } from "../runner-config.ts";

/** The store will not delete a backup yet, since others build on it. A later run tries again. */
export class StillNeeded extends Error {}

export interface Run {
  name: string;
  labels: Record<string, string>;
}

export interface Driver {
  /** Safe to repeat: a backup of that name that has begun is carried on. */
  start(run: Run): Promise<void>;
  poll(name: string): Promise<Stored | undefined>;
  /** This schedule's backups alone. */
  list(): Promise<Stored[]>;
  /** Deleting what is already gone succeeds. */
  delete(backup: Stored): Promise<void>;
  /** Corrects a list against what is really stored. It takes more rights than a runner has. */
  audit?(backups: Stored[]): Promise<Stored[]>;
}

export interface Setting<Type extends RunnerConfig["driver"]["type"] = RunnerConfig["driver"]["type"]> {
  api: KubernetesApi;
  /** A runner has none. */
  stackConfig?: Record<string, string>;
  config: RunnerConfig & { driver: { type: Type } };
}
