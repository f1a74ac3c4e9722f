/**
 * Backups that no schedule of the environment takes for its own, since theirs was renamed, removed or pointed elsewhere.
 * Nothing prunes them. A schedule leaves no record of itself, so it is made out from its backups.
 */
import { type RestoreOptions, SCHEDULE_LABELS } from "../../../core/backups.ts";
import type { Cluster } from "../../../core/cluster.ts";
import { ApiError } from "../../../core/errors.ts";
import type { Surroundings } from "../../../core/kind.ts";
import type { KubeObject } from "../../../core/objects.ts";
import { ownerOf } from "../../../kubernetes/objects/ownership.ts";
import { configIn } from "../observe.ts";
import type { Stored } from "../retention.ts";
import type { RunnerConfig } from "../runner-config.ts";
import type { Schedule } from "../schedule.ts";
import { schedulesAmong } from "../schema/index.ts";
import { OWN_API_VERSION, type OwnManifest, ownSchedule, ownSchema } from "../schema/own.ts";

export interface Search {
  namespace: string;
  cluster: Cluster;
  around: Surroundings;
  /** The environment's schedules in the namespace. */
  current: Schedule[];
  /** Theirs, and those of the schedules that other stacks run there. */
  taken: RunnerConfig[];
}

export async function searchIn(namespace: string, cluster: Cluster, around: Surroundings): Promise<Search> {
  const current = schedulesAmong(around.all).filter(({ config }) => config.namespace === namespace);
  const labelled = await cluster
    .list({ apiVersion: "v1", kind: "ConfigMap", namespace }, SCHEDULE_LABELS)
    .catch(forbidden);
  // A restore's copy of the runner has no owner.
  const applied = labelled.filter(ownerOf);
  const stackOf = (program: KubeObject) => ownerOf(program)?.split("/", 2).join("/");
  const ours = applied
    .filter(({ metadata }) => current.some(({ config }) => config.cronJob === metadata.name))
    .map(stackOf);
  // A schedule whose removal waits for approval still runs too, but for this stack.
  const others = applied.filter((program) => ours.length > 0 && !ours.includes(stackOf(program)));
  const taken = [...current.map(({ config }) => config), ...others.flatMap((program) => configIn(program) ?? [])];
  return { namespace, cluster, around, current, taken };
}

/** For `.catch`: someone who may read one kind of backup must not need the right to read every other kind. */
export function forbidden(error: unknown): never[] {
  if (error instanceof ApiError && error.status === 403) return [];
  throw error;
}

export interface Former {
  /** That of the schedule which made them. */
  name: string;
  backups: Stored[];
  /** The current schedules that back up the same thing. */
  heirs: Schedule[];
  /** A schedule that can restore them, or why there is none. */
  restorer(options: RestoreOptions): Schedule | string;
}

export type SourceSpec = OwnManifest["spec"]["source"];

/** A schedule for `source`, which is not applied. Its pods take their image and place from a current one. */
export function standIn(name: string, source: SourceSpec, { namespace, around, current }: Search): Schedule {
  const spec = { schedule: "@yearly", source: { volumeSnapshot: { claimName: "none" } } };
  const blank = ownSchema.parse({
    apiVersion: OWN_API_VERSION,
    kind: "BackupSchedule",
    metadata: { name: "none", namespace },
    spec,
  });
  const schedule = ownSchedule(
    { ...blank, metadata: { name, namespace }, spec: { ...blank.spec, source } },
    around.all,
  );
  return { ...schedule, runner: current[0]?.runner ?? schedule.runner };
}

export function sourceSpecOf({ manifest }: Schedule): SourceSpec | undefined {
  return (manifest as { spec?: Partial<OwnManifest["spec"]> }).spec?.source;
}
