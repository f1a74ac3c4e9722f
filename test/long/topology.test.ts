/** The seven topology kinds on one broker, with awkward names, drift and renamed manifests. Each test carries on from the one before. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Plan } from "../../automation/plan/plan.ts";
import { valuesOf } from "../../components/core/secrets.ts";
import { planOf, TestProject } from "../support/project.ts";
import { credentialsOf, drain, openChannel, rabbitmq } from "../support/rabbitmq.ts";
import { EVERYTHING, stakesOf, topology } from "../support/topology.ts";

const VHOST = "-shop/eu 100%";
const ORDERS = "-orders/new 50%";
const EVENTS = "events #1?";
const IMPORTED = "imported p@ss/word";
const at = (...segments: string[]) => segments.map(encodeURIComponent).join("/");

const inShop = (kind: string, name: string, spec: object = {}) => topology(kind, name, { vhost: VHOST, ...spec });
const queue = (name: string, spec: object = {}) => inShop("Queue", name, { name, ...spec });
const orders = (name: string, spec: object = {}) =>
  queue(name, { name: ORDERS, arguments: { "x-max-length": 1000 }, ...spec });
const binding = (routingKey: string) =>
  inShop("Binding", "route", {
    source: EVENTS,
    destination: ORDERS,
    destinationType: "queue",
    routingKey,
    arguments: { note: "a/b" },
  });
const billing = (name: string) => topology("User", name, { importCredentialsSecret: { name: "billing-login" } });

/** Everything that a plan would do, in its own words. */
function opsOf({ plan }: { plan: Plan }): string[] {
  return plan.manifests.flatMap(({ changes }) => changes.map(({ subject }) => subject)).toSorted();
}

describe("topology", () => {
  let project: TestProject;
  let app: Partial<Record<string, string>>;
  const within = `in vhost "${VHOST}"`;

  /** As a person would, through the Service. */
  async function api(method: string, path: string, body?: object): Promise<unknown> {
    const { username, password, host } = await credentialsOf(project);
    const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": "application/json" };
    const url = `http://${host}:15672/mq/api/${path}`;
    const response = await fetch(url, { method, headers, ...(body && { body: JSON.stringify(body) }) });
    const text = await response.text();
    expect(response.status, text).toBeLessThan(300);
    return text && JSON.parse(text);
  }
  const namesOf = async (path: string) => ((await api("GET", path)) as { name: string }[]).map(({ name }) => name);
  const queues = async () => (await namesOf(at("queues", VHOST))).toSorted();
  const as = ({ username = "", password = "" } = app) => ({
    url: `amqp://${at(username)}:${at(password)}@r.${project.name}.svc/${at(VHOST)}`,
  });
  async function send(exchange: string, key: string, body: string, target = as()): Promise<void> {
    await using client = await openChannel(project, target);
    client.channel.publish(exchange, key, Buffer.from(body), { persistent: true });
    await client.channel.waitForConfirms();
  }

  beforeAll(async () => {
    project = await TestProject.create("topology");
    // Files are read in the order of their names, which here is the reverse of what is needed.
    await project.write("a-binding", binding("order.#"));
    await project.write(
      "b-access",
      inShop("Permission", "app", { userReference: { name: "app" }, permissions: EVERYTHING }),
      inShop("Permission", "billing", { user: "billing/eu", permissions: { write: ".*" } }),
      inShop("Policy", "ttl", { name: "ttl", pattern: "^-orders", definition: { "message-ttl": 3_600_000 } }),
      inShop("Exchange", "events", { name: EVENTS, type: "topic", durable: true }),
      topology("User", "app", { tags: ["monitoring", "management"], limits: { connections: 20 } }),
    );
    await project.write("c-orders", orders("orders"));
    await project.write("c-spare", queue("empty", { type: "classic" }), queue("full", { type: "classic" }));
    await project.write("c-plain", queue("unasked"), queue("retained", { deletionPolicy: "retain" }));
    await project.write("d-billing", billing("billing"));
    await project.write(
      "e-rest",
      topology("Vhost", "shop", { name: VHOST, tags: ["eu"], defaultQueueType: "quorum", limits: { queues: 50 } }),
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "billing-login" },
        stringData: { username: "billing/eu", password: IMPORTED },
      },
      rabbitmq({ rabbitmq: { additionalConfig: "management.path_prefix = /mq\n" } }),
    );
  });
  afterAll(() => project.dispose());

  test("R10: one run makes the cluster and all seven kinds, and its users can work", async () => {
    const { health } = await project.up();
    expect(Object.values(health).filter(({ conditions }) => conditions[0]?.reason === "Declared")).toHaveLength(13);

    app = valuesOf(await project.get("Secret", "app-user-credentials"));
    await send(EVENTS, "order.paid", "from app");
    await send(EVENTS, "order.sent", "from billing", as({ username: "billing/eu", password: IMPORTED }));
    expect(await drain(project, ORDERS, as())).toEqual(["from app", "from billing"]);
    expect(await api("GET", at("queues", VHOST, ORDERS))).toMatchObject({ type: "quorum", durable: true });
    expect(await api("GET", at("vhost-limits", VHOST))).toMatchObject([{ value: { "max-queues": 50 } }]);
    expect(await api("GET", at("users", app.username!))).toMatchObject({ limits: { "max-connections": 20 } });
  });

  test("a second pass has nothing to do, either way in", async () => {
    expect((await project.up()).applied).toEqual([]);
    const preview = await project.pulumi("preview", "--expect-no-changes");
    expect(preview.code, preview.output).toBe(0);
  });

  test("R10: drift shows in status and in the plan, and is repaired", async () => {
    await api("DELETE", at("policies", VHOST, "ttl"));
    await api("DELETE", at("queues", VHOST, ORDERS));
    await api("PUT", at("users", app.username!), { password: "by hand", tags: "management,monitoring" });
    await api("PUT", at("user-limits", app.username!, "max-channels"), { value: 1 });
    await api("PUT", at("permissions", VHOST, "billing/eu"), { configure: "", write: "", read: "" });
    await api("PUT", at("vhosts", VHOST), { tags: "us", description: "by hand", default_queue_type: "quorum" });
    expect(await project.status("Policy ttl")).toMatchObject({ state: "Unhealthy" });

    expect(opsOf(await project.up())).toEqual([
      `put back policy "ttl" ${within}: it was deleted`,
      `put back queue "${ORDERS}" ${within}: it was deleted`,
      `put back the binding from "${EVENTS}" to queue "${ORDERS}" with key "order.#" and arguments {"note":"a/b"} ${within}: it was deleted`,
      `put back the permissions of user "billing/eu" ${within}: permissions.write "" → ".*"`,
      `put back user "${app.username}": password "another" → "the Secret's", limits.channels 1 → unset`,
      `put back vhost "${VHOST}": tags "us" → "eu"`,
    ]);
    expect(await namesOf(at("policies", VHOST))).toEqual(["ttl"]);
    expect(await api("GET", at("vhosts", VHOST))).toMatchObject({ tags: ["eu"], description: "by hand" });
    await send(EVENTS, "order.paid", "precious");
  });

  test("a change that would recreate a queue is refused, as is what refers to nothing", async () => {
    await project.write(
      "c-orders",
      orders("orders", { type: "classic", arguments: { "x-max-length": 5 } }),
      queue("lost", { vhost: "nowhere" }),
    );
    const outcome = await project.plan();
    expect(outcome.code).toBe(1);
    const { problems, said } = planOf(outcome, "Queue", "orders");
    expect(problems.map(({ field }) => field.join("."))).toEqual(["spec.type", "spec.arguments.x-max-length"]);
    expect(said).toContain('with "quorum" here, and the manifest has "classic"');
    expect(planOf(outcome, "Queue", "lost").said).toContain('no vhost "nowhere"');
  });

  test("drift whose repair would lose something waits for approval", async () => {
    await api("DELETE", at("policies", VHOST, "ttl"));
    await api("PUT", at("permissions", VHOST, "billing/eu"), { configure: "", write: ".*", read: ".*" });
    await project.write("c-orders", orders("orders"));
    const outcome = await project.pass("up");
    expect(outcome.code, outcome.output).toBe(2);
    expect(stakesOf(outcome)).toEqual({
      "Policy ttl": expect.stringContaining(`would let new messages in ${ORDERS} expire`),
      "Permission billing": expect.stringContaining("would take from user billing/eu the right to read"),
    });
  });

  test("a renamed manifest deletes nothing, and once approved an edited binding moves and a full queue goes", async () => {
    await send("", "full", "last words");
    await project.write("c-orders", orders("renamed"));
    await project.write("d-billing", billing("accounts"));
    await project.write("a-binding", binding("order.*"));
    await project.remove("c-spare");
    const outcome = await project.up("--yes");

    expect(planOf(outcome, "Queue", "orders")).toMatchObject({ state: "removed", changes: [] });
    expect(stakesOf(outcome)["Queue full"]).toContain("would discard 1 message(s) in full");
    expect(await queues()).toEqual([ORDERS, "retained", "unasked"]);
    expect(await namesOf(at("policies", VHOST))).toEqual(["ttl"]);
    expect(await api("GET", at("bindings", VHOST, "e", EVENTS, "q", ORDERS))).toMatchObject([
      { routing_key: "order.*" },
    ]);
    await send(EVENTS, "order.sent", "still billing", as({ username: "billing/eu", password: IMPORTED }));
  });

  test("plain pulumi keeps a queue with messages, a retained one and a renamed one", async () => {
    await project.write("c-orders", orders("again"));
    await project.remove("c-plain");
    await send("", "unasked", "just in");
    const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
    expect(code, output).toBe(0);
    expect(output).toContain(`Kept queue "unasked" ${within}, since deleting it would discard 1 message(s)`);
    expect(await queues()).toEqual([ORDERS, "retained", "unasked"]);
    expect(await drain(project, ORDERS, as())).toEqual(["precious", "still billing"]);
  });

  test("destroy keeps the vhost that has a retained queue, and removes the rest", async () => {
    const { code, output } = await project.pass("destroy", "--yes");
    expect(code, output).toBe(0);
    expect(output).toContain(`deleted queue "${ORDERS}"`);
    expect(output).toContain('deleted user "billing/eu"');
    expect(output).toContain(`Kept vhost "${VHOST}", since it has retained queues: retained`);
    const entries = Object.values((await project.get("ConfigMap", "r-topology")).data as Record<string, string>);
    expect(entries.map((text) => JSON.parse(text) as unknown)).toMatchObject([{ vhost: VHOST, retained: true }]);
  });

  test("no password was ever in clear in state, plans or logs", async () => {
    const everything = (await project.storedState()) + project.transcript;
    expect(everything).toContain("app-user-credentials");
    for (const secret of [app.password!, IMPORTED]) {
      for (const form of [secret, btoa(secret)]) expect(everything).not.toContain(form);
    }
  });
});
