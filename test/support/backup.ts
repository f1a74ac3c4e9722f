/** Schedules that never fire by themselves, and ways to run and read them. */
import type { V1Job } from "@kubernetes/client-node";
import { expect } from "vitest";
import type { Backup } from "../../components/core/backups.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { endingOf } from "../../components/kinds/backup/sources/container/driver.ts";
import { eventually, type TestProject } from "./project.ts";

export const EL_CARRO = "oracle.db.anthosapis.com/v1alpha1";
const LEAP_DAY = "0 0 29 2 *";

export function schedule(name: string, source: object, backupRetention?: number, spec: object = {}): KubeObject {
  return {
    apiVersion: "holdfast.dev/v1",
    kind: "BackupSchedule",
    metadata: { name },
    spec: { schedule: LEAP_DAY, source, backupRetentionPolicy: { backupRetention }, ...spec },
  };
}

export function elCarroSchedule(
  name: string,
  backupRetention?: number,
  spec: object = {},
  metadata: object = {},
): KubeObject {
  const given = {
    schedule: LEAP_DAY,
    startingDeadlineSeconds: 60,
    backupSpec: { instance: "mydb" },
    backupRetentionPolicy: { backupRetention },
  };
  return { apiVersion: EL_CARRO, kind: "BackupSchedule", metadata: { name, ...metadata }, spec: { ...given, ...spec } };
}

export function cronAnything(name: string, spec: object): KubeObject {
  return { apiVersion: EL_CARRO, kind: "CronAnything", metadata: { name }, spec: { schedule: LEAP_DAY, ...spec } };
}

let jobs = 0;

/** With `minutesAgo`, the Job is named as the CronJob would name that slot's. */
export async function startJob(project: TestProject, cronJob: string, minutesAgo?: number): Promise<string> {
  const name =
    minutesAgo === undefined ? `by-hand-${jobs++}` : `${cronJob}-${Math.floor(Date.now() / 60_000) - minutesAgo}`;
  await project.kubectl("create", "job", `--from=cronjob/${cronJob}`, name);
  return name;
}

export async function finishJob(project: TestProject, name: string): Promise<{ phase: string; log: string }> {
  const phase = await eventually(async () => {
    const ending = endingOf(await project.get<V1Job>("Job", name));
    expect(ending.phase, `Job ${name}`).not.toBe("Unfinished");
    return ending.phase;
  }, 240);
  return {
    phase,
    log: await project.kubectl("logs", "--selector", `job-name=${name}`, "--container", "runner", "--tail", "50"),
  };
}

/** One run, which must end in `phase`. Gives its log. */
export async function expectRun(
  project: TestProject,
  cronJob: string,
  phase = "Succeeded",
  minutesAgo?: number,
): Promise<string> {
  const ended = await finishJob(project, await startJob(project, cronJob, minutesAgo));
  expect(ended.phase, ended.log).toBe(phase);
  return ended.log;
}

export async function listBackups(project: TestProject, name: string): Promise<Backup[]> {
  const { stdout, code, output } = await project.holdfast("backup list", [name, "--json"]);
  expect(code, output).toBe(0);
  return (JSON.parse(stdout) as { schedules: { backups: Backup[] }[] }).schedules[0]!.backups;
}

/** Runs a shell script with a claim at `/v`, and gives what it printed. */
export async function onClaim(project: TestProject, claimName: string, script: string): Promise<string> {
  const name = `shell-${jobs++}`;
  const container = {
    name: "runner",
    image: "busybox:stable",
    command: ["sh", "-ec", script],
    volumeMounts: [{ name: "v", mountPath: "/v" }],
  };
  const spec = {
    restartPolicy: "Never",
    containers: [container],
    volumes: [{ name: "v", persistentVolumeClaim: { claimName } }],
  };
  await project.cluster.create({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace: project.name },
    spec: { backoffLimit: 0, template: { spec } },
  });
  const { phase, log } = await finishJob(project, name);
  expect(phase, log).toBe("Succeeded");
  return log;
}
