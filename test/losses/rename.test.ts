/** Renames over a broker that holds messages, with nobody approving. The tests run in order. */
import { afterAll, beforeAll, expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { options, planOf, TestProject } from "../support/project.ts";
import { jsonInPod, openChannel, rabbitmq } from "../support/rabbitmq.ts";

let project: TestProject;
let published = 0;

function topology({ cluster = "r", vhost = "shop", more = [] as [string, string, object][] } = {}): KubeObject[] {
  const everything = { configure: ".*", write: ".*", read: ".*" };
  const manifests: [string, string, object][] = [
    ["Vhost", "shop", { name: vhost }],
    ["User", "app", { importCredentialsSecret: { name: "login" } }],
    ["Permission", "app", { vhost, userReference: { name: "app" }, permissions: everything }],
    ["Exchange", "events", { vhost, name: "events", type: "fanout", durable: true }],
    ["Queue", "orders", { vhost, name: "orders" }],
    ["Binding", "orders", { vhost, source: "events", destination: "orders", destinationType: "queue" }],
    ["Policy", "spread", { vhost, name: "spread", pattern: "^none$", definition: { "max-length": 5 } }],
    ...more,
  ];
  return manifests.map(([kind, name, spec]) => ({
    apiVersion: "rabbitmq.com/v1beta1",
    kind,
    metadata: { name },
    spec: { ...spec, rabbitmqClusterReference: { name: cluster } },
  }));
}

/** The first login still routes a message through the first exchange, to a queue that has all the earlier ones. */
async function expectInUse(vhost = "shop"): Promise<void> {
  await using client = await openChannel(project, { url: `amqp://app:secret@r.${project.name}.svc/${vhost}` });
  client.channel.publish("events", "", Buffer.from("order"), { persistent: true });
  await client.channel.waitForConfirms();
  expect((await client.channel.checkQueue("orders")).messageCount).toBe(++published);
  await project.expectValidState();
}

const vhosts = async () =>
  (await jsonInPod<{ name: string }[]>(project, 0, "rabbitmqctl", "list_vhosts")).map(({ name }) => name).toSorted();

beforeAll(async () => {
  project = await TestProject.create("rename");
  const stringData = { username: "app", password: "secret" };
  await project.write("login", { apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData });
  await project.write("broker", rabbitmq());
  await project.write("topology", ...topology());
  await project.up();
  await expectInUse();
});
afterAll(() => project.dispose());

test("a renamed vhost waits whole", async () => {
  await project.write("topology", ...topology({ vhost: "store" }));
  const outcome = await project.pass("up");
  expect(outcome, outcome.output).toMatchObject({ code: 2, applied: [], failures: [] });
  await expectInUse();
});

test("so does a renamed cluster, with the new one", async () => {
  await project.write("broker", rabbitmq({}, { name: "bus" }));
  await project.write("topology", ...topology({ cluster: "bus" }));
  const outcome = await project.pass("up");
  expect(outcome, outcome.output).toMatchObject({ code: 2, applied: [], failures: [] });
  expect(Object.keys(await project.uids("StatefulSet"))).toEqual(["r-server"]);
  await expectInUse();
});

test("a failure beside a held removal stops no other manifest", async () => {
  await project.write("broker", rabbitmq());
  const odd: [string, string, object] = ["Exchange", "odd", { vhost: "shop", name: "odd", type: "no-such-type" }];
  const extra: [string, string, object] = ["Queue", "extra", { vhost: "shop", name: "extra" }];
  const all = topology({ more: [odd, extra] }).filter(({ kind }) => kind !== "Binding");
  await project.write("topology", ...all);
  const outcome = await project.pass("up");
  expect(outcome, outcome.output).toMatchObject({
    applied: [expect.stringMatching(/extra$/)],
    failures: [{ id: expect.stringMatching(/odd$/) }],
    waiting: [expect.stringContaining("Binding")],
  });
  await expectInUse();
});

test("new names for the manifests alone need nobody, and plain pulumi leaves a paused one's former name", async () => {
  const renamed = topology().map((each) =>
    ["Queue", "Binding"].includes(each.kind) ? { ...each, metadata: { name: "renamed" } } : each,
  );
  await project.write("topology", ...renamed);
  await project.up();
  const paused = (each: KubeObject) => ({
    ...each,
    metadata: { ...each.metadata, ...options({ paused: "true" }) },
    spec: { ...(each.spec as object), routingKey: "other" },
  });
  await project.write("topology", ...renamed.map((each) => (each.kind === "Binding" ? paused(each) : each)));
  const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
  expect(code, output).toBe(0);
  expect(output).not.toContain("deleted");
  await expectInUse();
});

test("with approval the vhost's rename is carried out whole", async () => {
  await project.write("topology", ...topology({ vhost: "store" }));
  await project.up("--yes");
  published = 0;
  await expectInUse("store");
  expect(await vhosts()).toEqual(["/", "store"]);
  await project.expectNothingToDo();
});

test("a Vhost with Helm's keep annotation outlives its manifest, with its queues", async () => {
  const [vhost, ...rest] = topology({ vhost: "store" });
  const annotations = { "helm.sh/resource-policy": "keep" };
  await project.write("topology", { ...vhost!, metadata: { ...vhost!.metadata, annotations } }, ...rest);
  await project.up();
  await project.write("topology", ...rest);
  expect(planOf(await project.up(), "Vhost", "shop")).toMatchObject({ state: "removed", impact: "safe" });
  await expectInUse("store");
});
