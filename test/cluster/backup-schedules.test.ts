/** Real CronJobs, Jobs, Roles and runners. Each test has a schedule of its own, so they run side by side. */
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { type KubeObject, refOf } from "../../components/core/objects.ts";
import { NODE_ADDRESS } from "../../sandbox/cluster/addresses.ts";
import { OUTCOME_LABEL } from "../../sandbox/stand-ins/backup-controllers.ts";
import {
  cronAnything,
  EL_CARRO,
  elCarroSchedule,
  expectRun,
  finishJob,
  listBackups,
  onClaim,
  schedule,
  startJob,
} from "../support/backup.ts";
import { eventually, options, planOf, TestProject } from "../support/project.ts";

const SNAPSHOTS = { apiVersion: "snapshot.storage.k8s.io/v1", kind: "VolumeSnapshot" };
const DEFINITIONS = JSON.stringify({
  vhosts: [],
  users: [],
  permissions: [],
  policies: [],
  queues: [],
  exchanges: [],
  bindings: [],
});
const HANGING = { backupLabels: { [OUTCOME_LABEL]: "InProgress" } };

const claim = (name: string): KubeObject => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
});
const shell = (script: string) => ["sh", "-ec", script];
const DUMP = {
  podSpec: {
    containers: [
      {
        name: "dump",
        image: "busybox:stable",
        command: shell('test ! -e /v/fail; touch "/v/$BACKUP_NAME"'),
        volumeMounts: [{ name: "v", mountPath: "/v" }],
      },
    ],
    volumes: [{ name: "v", persistentVolumeClaim: { claimName: "dumps" } }],
  },
  pruneCommand: shell('rm -f "/v/$BACKUP_NAME"'),
  restoreCommand: shell('echo "restoring from $BACKUP_NAME"'),
};

let project: TestProject;
let answer = DEFINITIONS;
const broker = createServer((_request, response) => response.end(answer));

const backupsOf = (name: string) =>
  project.cluster.list<{ spec: Record<string, string>; status?: { phase: string } }>(
    { apiVersion: EL_CARRO, kind: "Backup", namespace: project.name },
    { "db.anthosapis.com/created-by": `${name}-cron` },
  );
const phasesOf = async (name: string) => (await listBackups(project, name)).map(({ phase }) => phase);

beforeAll(async () => {
  await once(broker.listen(0, NODE_ADDRESS), "listening");
  const url = `http://${NODE_ADDRESS}:${(broker.address() as AddressInfo).port}`;
  project = await TestProject.create("backups");
  await project.write("b1", elCarroSchedule("b1", 1));
  await project.write(
    "rest",
    elCarroSchedule("b2", 1, HANGING, options({ "run-timeout": "60s" })),
    elCarroSchedule("killed", 1, HANGING),
    elCarroSchedule("b6", 3, {
      backupSpec: { instance: "mydb", type: "Physical", gcsPath: "gs://bucket/rman" },
      backupLabels: { team: "dba" },
    }),
    schedule("b4", { volumeSnapshot: { claimName: "files" } }, 2),
    schedule("dump", { container: DUMP }, 1),
    schedule("cut", { rabbitmq: { url, credentialsSecret: "login" } }, 1),
    cronAnything("notes", {
      template: { apiVersion: "v1", kind: "ConfigMap", data: { a: "b" } },
      totalResourceLimit: 1,
    }),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData: { username: "u", password: "p" } },
    claim("files"),
    claim("dumps"),
  );
  await project.up();
});
afterAll(async () => {
  broker.close();
  await project.dispose();
});

describe.concurrent("runs", () => {
  test("B1: ten failures push out no success, are capped, and show in status", async () => {
    await expectRun(project, "b1-cron");
    await project.write("b1", elCarroSchedule("b1", 1, { backupLabels: { [OUTCOME_LABEL]: "Failed" } }));
    // The tests beside this one fail runs on purpose, and so the pass's own result.
    expect(await project.pass("up")).toMatchObject({ applied: [expect.stringMatching(/\/b1$/)], failures: [] });
    for (let run = 0; run < 10; run++) await expectRun(project, "b1-cron", "Failed");
    expect(await phasesOf("b1")).toEqual(["Failed", "Failed", "Failed", "Succeeded"]);
    const { summary, details } = await project.status("BackupSchedule b1");
    expect(summary).toMatch(/^the last success was \d+ (s|min) ago; the last run failed: b1-cron-\S+ failed/);
    expect(details["history.4"]).toMatch(/Succeeded$/);
  });

  test("B2: a backup that never finishes has slots skipped, fails its Job by name, stays, and then holds up nothing", async () => {
    const first = await startJob(project, "b2-cron", 3);
    await eventually(async () => expect(await backupsOf("b2")).toHaveLength(1));
    const { name } = (await backupsOf("b2"))[0]!.metadata;
    expect(name).toMatch(/^b2-cron-\d{8}-\d{4}00$/);
    expect(await expectRun(project, "b2-cron", "Succeeded", 2)).toContain(
      `skipped this run, since ${name} has not finished`,
    );

    expect(await finishJob(project, first)).toMatchObject({
      phase: "Failed",
      log: expect.stringContaining(`${name} has not finished after 60 s`),
    });
    await startJob(project, "b2-cron", 0);
    await eventually(async () => expect(await backupsOf("b2")).toHaveLength(2));
    expect((await project.status("BackupSchedule b2")).conditions).toContainEqual(
      expect.objectContaining({ reason: "Stuck", message: expect.stringContaining(name) }),
    );
  });

  test("a runner that is killed in the middle makes no duplicate and deletes nothing", async () => {
    const labels = { "db.anthosapis.com/created-by": "killed-cron" };
    const earlier = await project.cluster.create({
      apiVersion: EL_CARRO,
      kind: "Backup",
      metadata: { name: "earlier", namespace: project.name, labels },
    });
    await eventually(async () => expect((await backupsOf("killed"))[0]?.status?.phase).toBe("Succeeded"));
    const job = await startJob(project, "killed-cron");
    await eventually(async () => expect(await backupsOf("killed")).toHaveLength(2));
    await project.kubectl("delete", "pods", "--selector", `job-name=${job}`, "--grace-period=0", "--force");
    await eventually(async () =>
      expect(await project.kubectl("logs", "--selector", `job-name=${job}`)).toContain("carrying on with"),
    );
    const [kept, made, ...more] = await backupsOf("killed");
    expect([kept?.metadata.uid, more]).toEqual([earlier.metadata.uid, []]);

    await project.cluster.patch(refOf(made!), { metadata: { labels: { [OUTCOME_LABEL]: null } } });
    expect(await finishJob(project, job)).toMatchObject({
      phase: "Succeeded",
      log: expect.stringContaining("pruned earlier"),
    });
  });

  test("B3, B6: runs by hand get valid names and the schedule's labels, and no path is the start of another", async () => {
    await project.kubectl("create", "job", "--from=cronjob/b6-cron", "before-upgrade");
    expect((await finishJob(project, "before-upgrade")).phase).toBe("Succeeded");
    const [first, ...more] = await backupsOf("b6");
    expect(more).toEqual([]);
    expect(first?.metadata).toMatchObject({
      labels: { team: "dba", "db.anthosapis.com/schedule-time": expect.stringMatching(/^\d{10}$/) },
    });
    expect(first?.metadata.ownerReferences).toBeUndefined();

    for (const slot of [undefined, 1, 0]) await expectRun(project, "b6-cron", "Succeeded", slot);
    const paths = [first!, ...(await backupsOf("b6"))].map(({ spec }) => spec.gcsPath!);
    expect(paths).toEqual(Array(4).fill(expect.stringMatching(/^gs:\/\/bucket\/rman\/b6-cron-/)));
    expect(paths.filter((path) => paths.filter((other) => other.startsWith(path)).length > 1)).toEqual([]);
  });

  test("B4: only the schedule's own snapshots are pruned, and one is restored into a new claim with the same files", async () => {
    await onClaim(project, "files", "mkdir /v/d; echo first >/v/d/a; echo second >/v/b");
    await expectRun(project, "b4-cron");
    const snapshots = (namespace: string) => project.cluster.list({ ...SNAPSHOTS, namespace });
    const { metadata, spec } = (await snapshots(project.name))[0]!;
    const elsewhere = `${project.name}-2`;
    await project.kubectl("create", "namespace", elsewhere);
    project.cleanUps.push(() => project.kubectl("delete", "namespace", elsewhere, "--wait=false"));
    await project.cluster.create({
      ...SNAPSHOTS,
      metadata: { name: metadata.name, namespace: elsewhere, labels: metadata.labels },
      spec,
    });
    await project.cluster.patch(
      { ...SNAPSHOTS, name: metadata.name, namespace: elsewhere },
      { status: { readyToUse: true } },
    );
    await project.cluster.create({ ...SNAPSHOTS, metadata: { name: "by-hand", namespace: project.name }, spec });

    await expectRun(project, "b4-cron");
    expect(await expectRun(project, "b4-cron")).toContain(`pruned ${metadata.name}`);
    expect([(await snapshots(project.name)).length, (await snapshots(elsewhere)).length]).toEqual([3, 1]);
    expect(await phasesOf("b4")).toEqual(["Succeeded", "Succeeded"]);

    await onClaim(project, "files", "rm -r /v/d");
    const restore = (...flags: string[]) => project.holdfast("backup restore", ["b4", ...flags]);
    expect(await restore("--into", "files", "--yes")).toMatchObject({
      code: 1,
      output: expect.stringContaining("overwrites nothing"),
    });
    expect(await restore("--into", "copy")).toMatchObject({
      code: 2,
      output: expect.stringContaining("Makes the new claim"),
    });
    expect(await project.uids("PersistentVolumeClaim")).not.toHaveProperty("copy");
    expect(await restore("--into", "copy", "--yes")).toMatchObject({ code: 0 });
    expect(await onClaim(project, "copy", "cat /v/d/a /v/b")).toBe("first\nsecond");
  });

  test("B5: a container that exits 1 pushes out no good backup, and the prune command erases those that go", async () => {
    await expectRun(project, "dump-cron");
    await onClaim(project, "dumps", "touch /v/fail");
    expect(await project.holdfast("backup run", ["dump"])).toMatchObject({
      code: 1,
      output: expect.stringMatching(/dump-m\S+ failed/),
    });
    const [, good] = await listBackups(project, "dump");
    expect([good?.phase, await onClaim(project, "dumps", "rm /v/fail; ls /v")]).toEqual(["Succeeded", good?.name]);

    await expectRun(project, "dump-cron");
    const names = (await listBackups(project, "dump")).map(({ name }) => name);
    expect([await onClaim(project, "dumps", "ls /v")]).toEqual(names);
    expect((await project.holdfast("backup restore", ["dump", "--yes"])).output).toContain(
      `restoring from ${names[0]}`,
    );
  });

  test("B5: definitions that are cut off push out no good backup, and a Secret that is gone is not counted on", async () => {
    await expectRun(project, "cut-cron");
    answer = DEFINITIONS.slice(0, 40);
    expect(await expectRun(project, "cut-cron", "Failed")).toContain("cut off");
    const [failed, good] = await listBackups(project, "cut");
    expect([failed?.phase, good?.phase]).toEqual(["Failed", "Succeeded"]);
    await project.kubectl("delete", "secret", good!.name);
    expect(await phasesOf("cut")).toEqual(["Failed", "Failed"]);
  });

  test("a CronAnything makes any kind, up to its limit", async () => {
    expect(await expectRun(project, "notes", "Succeeded", 1)).toMatch(/^starting notes-\d{10}$/);
    expect(await expectRun(project, "notes", "Failed", 0)).toContain("totalResourceLimit is 1");
  });

  test("a runner can read no Secret, and touch nothing beyond its namespace or its own index", async () => {
    const can = async (account: string, ...request: string[]) =>
      (
        await project.run("kubectl", [
          "auth",
          "can-i",
          "--namespace",
          project.name,
          `--as=system:serviceaccount:${project.name}:${account}`,
          ...request,
        ])
      ).stdout;
    expect(await can("cut-cron", "patch", "configmaps/cut-backups")).toBe("yes");
    const refused = [
      can("cut-cron", "get", "secrets"),
      can("cut-cron", "list", "secrets"),
      can("cut-cron", "patch", "configmaps/cut-cron"),
      can("b4-cron", "list", "volumesnapshots", "--all-namespaces"),
    ];
    expect(await Promise.all(refused)).toEqual(["no", "no", "no", "no"]);
  });
});

test("after all those runs a pass has nothing to do, and refuses what the cluster could not run", async () => {
  const finished = { fieldPath: "{.status.phase}", succeeded: ["Done"] };
  await project.write(
    "bad",
    schedule("unserved", { resource: { template: { apiVersion: "velero.io/v1", kind: "Backup" }, finished } }),
    schedule("nameless", { rabbitmq: { name: "nobody" } }),
  );
  const planned = await project.plan();
  expect(planOf(planned, "BackupSchedule", "unserved").said).toContain("does not serve Backup in velero.io/v1");
  expect(planOf(planned, "BackupSchedule", "nameless").said).toContain("There is no RabbitmqCluster");
  expect(planned.plan.manifests.filter(({ state }) => state !== "unchanged")).toHaveLength(2);
  expect(planOf(planned, "BackupSchedule", "b4").notes.join("\n")).toMatch(
    /next runs: \d{4}-02-29 00:00, .*\n.*\nkeeps the newest 2 successes/,
  );
  await project.remove("bad");
});

test("an edit that would prune waits, with what is at stake, and plain pulumi refuses it too", async () => {
  const original = await readFile(project.fileOf("rest"), "utf8");
  const edits: Record<string, (spec: Record<string, unknown>) => unknown> = {
    b6: (spec) => (spec.backupRetentionPolicy = { backupRetention: 1 }),
    b4: (spec) => (spec.source = { volumeSnapshot: { claimName: "dumps" } }),
    dump: (spec) => (spec.schedule = "* * * * *"),
    b2: (spec) => (spec.suspend = true),
    cut: (spec) => (spec.backupRetentionPolicy = { keepDaily: 2 }),
  };
  const manifests = parseAllDocuments(original).map((document) => document.toJS() as KubeObject);
  for (const { metadata, spec } of manifests) edits[metadata.name]?.(spec as Record<string, unknown>);
  await project.write("rest", ...manifests);

  const refused = await project.pulumi("up", "--yes", "--skip-preview");
  expect(refused).toMatchObject({
    code: expect.toSatisfy(Boolean),
    output: expect.stringContaining("would prune 2 of 3"),
  });
  const outcome = await project.pass("up");
  // The last runs of these schedules failed.
  const unhealthy = Object.entries(outcome.health).filter(([, { state }]) => state === "Unhealthy");
  expect(unhealthy.map(([id]) => id.split("/").at(-1)).toSorted()).toEqual(["b1", "cut", "notes"]);
  expect([outcome.code, outcome.failures, outcome.waiting.length], outcome.output).toEqual([1, [], 4]);
  expect(outcome.applied).toEqual([expect.stringMatching(/\/cut$/)]);
  const stakeOf = (name: string) =>
    planOf(outcome, "BackupSchedule", name)
      .changes.flatMap(({ stake }) => stake ?? [])
      .join();
  expect(stakeOf("b6")).toContain(`would prune 2 of 3 backups of BackupSchedule ${project.name}/b6`);
  expect(stakeOf("dump")).toContain("would prune 1 of 1 backups");
  expect(stakeOf("b4")).toContain("would make no more backups of its present source");
  expect(stakeOf("b2")).toContain("would make no more backups");
  expect(planOf(outcome, "BackupSchedule", "cut").notes.join()).toContain("keeps the newest 7 successes");

  // Its snapshots of the first claim are no longer its own, and stay within reach.
  expect(await listBackups(project, "b4")).toMatchObject(
    Array(2).fill({ detail: expect.stringContaining("of an earlier source") }),
  );
  await writeFile(project.fileOf("rest"), original);
});

test("destroying the schedules keeps their backups, which can still be listed", async () => {
  const all = async () => (await project.holdfast("backup list", ["--json"])).stdout;
  await eventually(async () =>
    expect((await backupsOf("b2")).map(({ status }) => status?.phase)).toEqual(["InProgress", "InProgress"]),
  );
  const before = await all();
  expect(before).toContain("Succeeded");
  expect(await project.pass("destroy", "--yes")).toMatchObject({ code: 0 });
  await eventually(async () =>
    expect(Object.keys(await project.uids("Job")).filter((name) => name.startsWith("b2-cron"))).toEqual([]),
  );
  expect(await project.uids("CronJob")).toEqual({});
  expect(await all()).toBe(before);
});
