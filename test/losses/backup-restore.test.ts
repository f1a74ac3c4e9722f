/** Backups of a real broker, and their restores. */
import { expect, test } from "vitest";
import { expectRun, listBackups, schedule } from "../support/backup.ts";
import { eventually, options, TestProject } from "../support/project.ts";
import { credentialsOf, inPod, publish, rabbitmq, tlsSecret } from "../support/rabbitmq.ts";

test("a CronJob backs a broker up by itself, and restores it after the cluster and its claims were deleted", async ({
  onTestFinished,
}) => {
  const project = await TestProject.create("restore");
  onTestFinished(() => project.dispose());
  const cluster = rabbitmq({ tls: { secretName: "tls" } }, options({ "delete-data": "r" }));
  const nightly = (spec: object) =>
    schedule("defs", { rabbitmq: { name: "r" } }, 1, { restoreDrill: { schedule: "0 0 29 2 *" }, ...spec });
  await project.write("r", await tlsSecret(project, "mq.example.com"), cluster);
  await project.write(
    "backups",
    nightly({ schedule: "* * * * *" }),
    schedule("files", { rabbitmq: { name: "r", storage: { size: "1Gi" } } }),
  );
  await project.up();

  const script =
    'rabbit_vhost:add(<<"shop">>, <<>>), rabbit_auth_backend_internal:add_user(<<"app">>, <<"secret">>, <<>>).';
  await inPod(project, 0, "rabbitmqctl", "eval", script);
  const { username, password } = await credentialsOf(project);
  await publish(project, "orders", ["one"], undefined, {
    url: `amqp://${username}:${password}@r.${project.name}.svc`,
  });
  const held = "2 vhost(s), 2 user(s), 1 queue(s); no messages";
  // No process of holdfast's runs while this waits.
  await eventually(
    async () => expect(JSON.stringify((await project.get("ConfigMap", "defs-backups")).data)).toContain(held),
    150,
  );
  await project.kubectl("patch", "cronjob/defs-cron", "--patch", '{"spec":{"suspend":true}}');
  const [scheduled] = await listBackups(project, "defs");
  expect(scheduled?.name).toMatch(/^defs-\d{8}-\d{4}00$/);
  await expectRun(project, "files-cron");

  const drilled = await project.holdfast("backup run", ["defs", "--drill"]);
  expect(drilled.output).toContain(`restored ${scheduled?.name} into a scratch broker: ${held}`);
  expect((await project.status("BackupSchedule defs")).conditions).toContainEqual(
    expect.objectContaining({ reason: "DrillPassed" }),
  );

  expect(await project.pass("destroy", "--yes")).toMatchObject({ code: 0 });
  await eventually(async () =>
    expect(Object.keys(await project.uids("PersistentVolumeClaim"))).toEqual(["files-backups"]),
  );
  await project.write("backups", nightly({}), schedule("files", { rabbitmq: { name: "r", storage: { size: "1Gi" } } }));
  await project.up();
  expect((await credentialsOf(project)).password).not.toBe(password);

  // The new, empty cluster's backup would be the only one that a retention of 1 keeps.
  await expectRun(project, "defs-cron");
  expect(await listBackups(project, "defs")).toMatchObject([
    { detail: expect.stringContaining("0 queue(s)") },
    { name: scheduled?.name, detail: expect.stringContaining("from before its source was replaced") },
  ]);
  const restored = await project.holdfast("backup restore", ["defs", scheduled!.name, "--yes"]);
  expect(restored.code, restored.output).toBe(0);
  expect(restored.stdout).toContain("Messages are not covered");
  const query =
    '{rabbit_vhost:exists(<<"shop">>), element(1, rabbit_access_control:check_user_pass_login(<<"app">>, <<"secret">>)), rabbit_amqqueue:count()}.';
  expect(await inPod(project, 0, "rabbitmqctl", "eval", query)).toBe("{true,ok,1}");
  expect((await project.holdfast("backup restore", ["files", "--yes"])).output).toContain(
    `imported and checked ${held}`,
  );

  const garbage = { "definitions.json.gz": btoa("not an archive") };
  const [newest] = await listBackups(project, "defs");
  const { labels } = (await project.get("Secret", newest!.name)).metadata;
  await project.kubectl("delete", "secret", newest!.name);
  await project.cluster.create({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: newest!.name, namespace: project.name, labels },
    data: garbage,
  });
  expect(await project.holdfast("backup run", ["defs", "--drill"])).toMatchObject({ code: 1 });
  expect(await project.status("BackupSchedule defs")).toMatchObject({
    state: "Unhealthy",
    summary: expect.stringContaining("could not be restored"),
  });
  expect((await project.storedState()) + project.transcript).not.toContain(password);
});
