/** The programs in examples/, and what an environment exports. In order. */
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "amqplib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { valuesOf } from "../../components/core/secrets.ts";
import { Google } from "../support/alloydb.ts";
import { CHECKOUT, eventually, TestProject } from "../support/project.ts";
import { configMap } from "../support/service.ts";
import { topology } from "../support/topology.ts";

let project: TestProject;

/** Gives a function that runs `pulumi` in a copy of the example, and expects it to succeed. */
async function example(name: string, config: Record<string, string> = {}) {
  const folder = join(project.root, "examples", name);
  await cp(join(CHECKOUT, "examples", name), folder, { recursive: true });
  async function pulumi(...args: string[]): Promise<string> {
    const { code, stdout, output } = await project.pulumi("--cwd", folder, ...args);
    expect(code, output).toBe(0);
    return stdout;
  }
  await pulumi("stack", "init");
  const settings = Object.entries({ context: "sandbox", namespace: project.name, ...config });
  await pulumi(
    "config",
    "set-all",
    ...settings.map(([key, value]) => `--${/password/i.test(key) ? "secret" : "plaintext"}=${key}=${value}`),
  );
  return Object.assign(pulumi, { program: join(folder, "index.ts") });
}
type Example = Awaited<ReturnType<typeof example>>;
const outputsOf = async (pulumi: Example) =>
  JSON.parse(await pulumi("stack", "output", "--json", "--show-secrets")) as Record<string, string>;

async function roundTrip(url: string): Promise<string> {
  const connection = await connect(url);
  const channel = await connection.createConfirmChannel();
  channel.sendToQueue("orders", Buffer.from("hello"));
  await channel.waitForConfirms();
  const message = await channel.get("orders", { noAck: true });
  await connection.close();
  return message ? message.content.toString() : "";
}

let broker: Example;

beforeAll(async () => {
  project = await TestProject.create("examples");
  await project.up();
});
afterAll(() => project.dispose());

test("broker: the application is given a URL that works, and the children have the program's own provider", async () => {
  broker = await example("broker");
  const preview = await broker("preview");
  for (const part of ["events#StatefulSet", "orders#task/", "shop-orders#task/"]) expect(preview).toContain(part);
  await broker("up", "--yes", "--skip-preview");
  const { url = "", host } = await outputsOf(broker);
  expect([await roundTrip(url), valuesOf(await project.get("Secret", "shop")).AMQP_URL]).toEqual(["hello", url]);
  await eventually(async () => expect(await project.kubectl("logs", "deployment/shop")).toBe(`Using ${host}:5672`));

  const state = await broker("stack", "export");
  expect(state).not.toContain(new URL(url).password);
  expect(new Set(state.match(/providers:kubernetes::\w+/g))).toEqual(new Set(["providers:kubernetes::cluster"]));
  await broker("preview", "--expect-no-changes");
});

test("broker: a preview shows the user that a new Secret of the same program would remove", async () => {
  const original = await readFile(broker.program, "utf8");
  const importing = (secret: string) =>
    original.replace(
      'const user = new User("shop", { spec: {',
      `${secret}\nconst user = new User("shop", { spec: { importCredentialsSecret: { name },`,
    );
  const secret = `new k8s.core.v1.Secret("own", { stringData: { username: "other", password: "its-own" }`;
  const removal = /- +command:local:Command shop#teardown\/remove/;

  await writeFile(
    broker.program,
    importing(`const { name } = ${secret}, metadata: { name: "own" } }, { provider }).metadata;`),
  );
  const named = await broker("preview");
  expect([removal.test(named), named.includes("could not check")], named).toEqual([true, false]);
  await writeFile(broker.program, importing(`const { name } = ${secret} }, { provider }).metadata;`));
  const unnamed = await broker("preview");
  expect([removal.test(unnamed), /could not check it|not known yet/.test(unnamed)], unnamed).toEqual([true, true]);
  await writeFile(broker.program, original);
});

test("broker: a transform of the pod template goes through the guards and the wait, and one from outside is refused", async () => {
  const original = await readFile(broker.program, "utf8");
  const transform = `({ type, props, opts }) => {
    if (type !== "kubernetes:apps/v1:StatefulSet") return undefined;
    return pulumi.output(props).promise().then((all) => ((all.spec.template.metadata.labels.team = "shop"), { props: all, opts }));
  }`;
  const pods = await project.uids("Pod");
  await writeFile(
    broker.program,
    original.replace("const config =", `pulumi.runtime.registerResourceTransform(${transform});\n$&`),
  );
  const refused = await project.pulumi("--cwd", join(broker.program, ".."), "up", "--yes", "--skip-preview");
  expect(refused.output).toContain("past the guards");
  expect(await project.uids("Pod")).toEqual(pods);

  await writeFile(
    broker.program,
    original.replace(/("5Gi" \} \} \},\s+\{ provider)/, `$1, transforms: [${transform}]`),
  );
  expect(await broker("up", "--yes", "--skip-preview")).toContain("events#task/settle");
  expect(await project.get("Pod", "events-server-0")).toMatchObject({
    metadata: { labels: { team: "shop" } },
    status: { containerStatuses: [{ ready: true }] },
  });
  await broker("preview", "--expect-no-changes");
});

test("consumer: it takes a user's URL from an environment, whose outputs outlast a pass that holds that user", async () => {
  const rabbitmqClusterReference = { name: "events" };
  const permissions = { write: ".*", read: ".*" };
  await project.write(
    "app",
    topology("User", "app", { rabbitmqClusterReference }),
    topology("Permission", "app", {
      vhost: "/",
      userReference: { name: "app" },
      permissions,
      rabbitmqClusterReference,
    }),
  );
  await project.up();
  const user = `User/${project.name}/app`;
  const exported = async () => (await project.pulumi("stack", "output", "--json")).stdout;
  const before = await exported();
  expect(JSON.parse(before)).toMatchObject({
    outputs: { [user]: { url: "[secret]", username: expect.stringMatching(/^app-/) } },
  });
  expect(await project.status("User app")).toMatchObject({
    outputs: { url: "[secret]", secretName: "app-user-credentials" },
  });

  await project.remove("app");
  await project.write("other", configMap("other", { a: "1" }));
  expect(await project.pass("up")).toMatchObject({ code: 2, applied: [expect.stringContaining("other")] });
  expect(await exported()).toBe(before);

  const consumer = await example("consumer", { platform: `organization/holdfast/${project.name}`, user });
  await consumer("up", "--yes", "--skip-preview");
  const url = valuesOf(await project.get("Secret", "broker")).AMQP_URL!;
  expect(await roundTrip(url)).toBe("hello");
  expect((await project.storedState()) + (await consumer("stack", "export"))).not.toContain(new URL(url).password);
  await project.up("--yes");
  expect(JSON.parse(await exported())).toEqual({ outputs: {} });
});

test("broker: `protect` and `retainOnDelete` reach the children and the steps", async () => {
  const original = await readFile(broker.program, "utf8");
  const withOption = async (option: string) => {
    await writeFile(broker.program, original.replace(/(new User\(.*\{ provider)/, `$1, ${option}: true`));
    await broker("up", "--yes", "--skip-preview", "--target", "**::shop", "--target", "**::shop#**");
  };
  const destroy = ["destroy", "--yes", "--refresh=false", "--target", "**User::shop", "--target-dependents"];
  await withOption("protect");
  const refused = await project.pulumi("--cwd", join(broker.program, ".."), ...destroy);
  expect(refused.output).toContain("protect");
  await withOption("retainOnDelete");
  await broker(...destroy, "--skip-preview");
  const { username } = valuesOf(await project.get("Secret", "shop-user-credentials"));
  expect(
    await project.kubectl("exec", "events-server-0", "-c", "rabbitmq", "--", "rabbitmqctl", "list_users"),
  ).toContain(username);
});

test("teamcity: the server runs on the instance's address, and answers at its own", async () => {
  const teamCity = await example("teamcity", { project: project.name, databasePassword: "first-Pw-1234" });
  const preview = await teamCity("preview");
  for (const part of ["ci-primary#instance/", "ci#StatefulSet", "ci-nightly#CronJob"]) expect(preview).toContain(part);
  await teamCity("up", "--yes", "--skip-preview");
  const { address, ipAddress } = await outputsOf(teamCity);
  expect(await new Google(project.name).stored("ci/instances/ci-primary")).toMatchObject({ ipAddress });
  expect(await project.kubectl("exec", "ci-main-0", "--", "sh", "-c", 'echo "$TEAMCITY_DB_URL"')).toContain(
    `//${ipAddress}:`,
  );
  await eventually(async () => expect((await fetch(`${address}/healthCheck/ready`)).status).toBe(200));
  await teamCity("preview", "--expect-no-changes");
});
