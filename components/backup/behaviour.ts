/** The half of a schedule that talks to the cluster. */
import type { V1CronJob, V1Job } from "@kubernetes/client-node";
import { maxBy } from "es-toolkit/array";
import type { Backup, Backups } from "../kubernetes/backups.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { HoldfastError } from "../kubernetes/findings.ts";
import type { Manifest } from "../kubernetes/format.ts";
import type { Behaviour, Health, Surroundings } from "../kubernetes/kind.ts";
import { assess } from "./assess.ts";
import { type Ending, healthOf } from "./conditions.ts";
import { failureOf, JOBS, manualJob, podsOfJob, runJob } from "./jobs.ts";
import { LABELS } from "./names.ts";
import { newestFirst } from "./retention.ts";
import type { Schedule } from "./schedule.ts";
import { endingOf } from "./sources/container/driver.ts";
import { driverOf } from "./sources/drivers.ts";
import { ledgerOf } from "./sources/ledger.ts";

export function behaviourOf<M extends Manifest>(
  scheduleOf: (manifest: M, all: readonly Manifest[]) => Schedule,
): Behaviour<M> {
  return {
    assess: (manifest, context) => assess(scheduleOf(manifest, context.all), context),
    health: (manifest, cluster, around) => health(scheduleOf(manifest, around.all), cluster, around),
    backups: (manifest, cluster, around) => backupsOf(scheduleOf(manifest, around.all), cluster, around),
  };
}

function getCronJob({ orders: { namespace } }: Schedule, name: string, cluster: Cluster) {
  return cluster.get<V1CronJob>({ apiVersion: "batch/v1", kind: "CronJob", namespace, name });
}

/** It needs no CronJob, so it works after the schedule was destroyed. */
async function list({ orders }: Schedule, api: Cluster, { config }: Surroundings): Promise<Backup[]> {
  const driver = driverOf({ api, orders, config });
  const listed = (await driver.list()).filter(({ deleting }) => !deleting);
  const backups = newestFirst((await driver.audit?.(listed)) ?? listed);
  const current = backups.find(({ origin }) => origin)?.origin;
  return backups.map(({ name, created, phase, detail, origin }) => {
    const remarks = [detail, origin && origin !== current && "from before its source was replaced"];
    return { name, created, phase, detail: remarks.filter(Boolean).join("; ") || undefined };
  });
}

async function lastEnding(
  { orders: { namespace } }: Schedule,
  cronJob: string,
  cluster: Cluster,
): Promise<Ending | undefined> {
  const jobs = await cluster.list<V1Job>({ ...JOBS, namespace }, { [LABELS.cronJob]: cronJob });
  const job = maxBy(
    jobs.filter((each) => endingOf(each).phase !== "Unfinished"),
    ({ metadata }) => Date.parse(metadata.creationTimestamp),
  );
  const failure = job && endingOf(job).phase === "Failed" ? failureOf(job, await podsOfJob(cluster, job)) : undefined;
  return job && { at: job.metadata.creationTimestamp, failure };
}

async function health(schedule: Schedule, cluster: Cluster, around: Surroundings): Promise<Health> {
  const { orders, drill: drilling } = schedule;
  const [cronJob, backups, lastRun, drill, lastDrillRun] = await Promise.all([
    getCronJob(schedule, orders.cronJob, cluster),
    list(schedule, cluster, around),
    lastEnding(schedule, orders.cronJob, cluster),
    drilling && ledgerOf({ api: cluster, orders }).readDrill(),
    drilling && lastEnding(schedule, drilling.cronJob, cluster),
  ]);
  if (!cronJob) return { state: "Unhealthy", summary: `CronJob ${orders.cronJob} does not exist`, conditions: [] };
  return healthOf(
    schedule,
    { since: cronJob.metadata.creationTimestamp, backups, lastRun, drill, lastDrillRun },
    new Date(),
  );
}

function backupsOf(schedule: Schedule, cluster: Cluster, around: Surroundings): Backups {
  async function applied(name: string) {
    const cronJob = await getCronJob(schedule, name, cluster);
    if (!cronJob)
      throw new HoldfastError(
        `CronJob ${schedule.orders.namespace}/${name} does not exist. Apply the schedule with \`holdfast up\`.`,
      );
    return cronJob;
  }
  return {
    list: () => list(schedule, cluster, around),
    async run(what, watcher) {
      const name = what === "drill" ? schedule.drill?.cronJob : schedule.orders.cronJob;
      if (!name) throw new HoldfastError("This schedule has no restoreDrill.");
      if (what === "drill" && !(await list(schedule, cluster, around)).some(({ phase }) => phase === "Succeeded")) {
        throw new HoldfastError("There is no backup to try yet.");
      }
      await runJob(cluster, manualJob(await applied(name)), watcher);
    },
    async planRestore(backup, options) {
      // That restore runs the schedule's own program.
      if (schedule.orders.driver.type === "rabbitmq") await applied(schedule.orders.cronJob);
      return schedule.source.planRestore({ ...options, backup, schedule, cluster, around });
    },
  };
}
