/** AlloyDB's on-demand backups. They are kept by Google, and outlive their cluster. */
import { BACKUP_LABELS } from "../../../../core/backups.ts";
import { digestOf } from "../../../../core/compare.ts";
import { absent, ApiError } from "../../../../core/errors.ts";
import { HoldfastError } from "../../../../core/findings.ts";
import { alloyDb, FailedPrecondition, idIn, locationIn, type Resource } from "../../../alloydb/api.ts";
import type { Stored } from "../../retention.ts";
import type { RunnerConfig } from "../../runner-config.ts";
import { type Driver, type Setting, StillNeeded } from "../driver.ts";

/** Google's labels hold neither "/" nor ".". */
const [SCHEDULE, RUN] = ["holdfast-schedule", "holdfast-run"];

export const backupIn = (cluster: string, id: string) => `${locationIn(cluster)}/backups/${id}`;

/** The label by which a schedule knows its backups. */
export const labelFor = ({ namespace, selector }: RunnerConfig) => digestOf([namespace, selector]);
export const labelOn = ({ labels, type }: Resource) => (type === "ON_DEMAND" ? labels?.[SCHEDULE] : undefined);

export function toStored({ name, createTime = "", state, labels, clusterUid, sizeBytes }: Resource): Stored {
  const phase = state === "READY" ? "Succeeded" : state === "FAILED" ? "Failed" : "Unfinished";
  return {
    name: idIn(name),
    created: createTime.replace(/\.\d+/, ""),
    phase,
    deleting: state === "DELETING",
    run: labels?.[RUN],
    origin: clusterUid as string | undefined,
    detail: phase === "Succeeded" ? `${(Number(sizeBytes ?? 0) / 2 ** 20).toFixed(1)} MiB` : state,
  };
}

export function alloyDbDriver({ config, stackConfig = {} }: Setting<"alloydb">): Driver {
  const api = alloyDb(stackConfig);
  const { cluster } = config.driver;
  const schedule = labelFor(config);
  const isOwn = (backup: Resource) => labelOn(backup) === schedule;

  async function poll(id: string): Promise<Stored | undefined> {
    const backup = await api.get(backupIn(cluster, id));
    if (backup && !isOwn(backup)) throw new HoldfastError(`A backup named ${id} exists that is not this schedule's.`);
    return backup && toStored(backup);
  }

  return {
    poll,
    list: async () => (await api.list(locationIn(cluster), "backups")).filter(isOwn).map(toStored),
    async start({ name, labels: ofRun }) {
      if (await poll(name)) return;
      const body = {
        clusterName: cluster,
        type: "ON_DEMAND",
        labels: { [SCHEDULE]: schedule, [RUN]: ofRun[BACKUP_LABELS.run] },
      };
      // A 409 is also the answer while the cluster is busy, so only the backup itself shows that it had begun.
      await api
        .send("POST", `${locationIn(cluster)}/backups`, { backupId: name }, body)
        .catch(async (error: unknown) => {
          if (!(error instanceof ApiError && error.status === 409 && (await poll(name)))) throw error;
        });
    },
    delete: ({ name }) =>
      api
        .send("DELETE", backupIn(cluster, name))
        .then((operation) => api.finish(operation))
        .catch((error: unknown) => {
          if (error instanceof FailedPrecondition) throw new StillNeeded(error.message);
          absent(error);
        }),
  };
}
