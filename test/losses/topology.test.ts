/** What topology edits may cost, on one broker that holds messages. Each test carries on from the one before. */
import { pick } from "es-toolkit/object";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import type { Step } from "../../components/core/procedure.ts";
import { valuesOf } from "../../components/core/secrets.ts";
import { path } from "../../components/kinds/topology/address.ts";
import { definitionsOf, type Policy, shiftsOf } from "../../components/kinds/topology/guards/policies/predict.ts";
import { policy as policyKind } from "../../components/kinds/topology/kinds/policy.ts";
import { queue as queueKind } from "../../components/kinds/topology/kinds/queue.ts";
import { Observer } from "../../components/kinds/topology/observe/index.ts";
import { reach, type Session } from "../../components/kinds/topology/observe/reach.ts";
import { declarationOf } from "../../components/kinds/topology/steps/declare.ts";
import { removalOf } from "../../components/kinds/topology/steps/remove.ts";
import { policyOf, SEED, TARGETS } from "../support/policy-arbitraries.ts";
import { eventually, planOf, TestProject } from "../support/project.ts";
import { drain, numbered, openChannel, rabbitmq } from "../support/rabbitmq.ts";
import { EVERYTHING, stakesOf, topology } from "../support/topology.ts";

const inShop = (kind: string, name: string, spec: object = {}) => topology(kind, name, { vhost: "shop", ...spec });
const named = (kind: string, name: string, spec: object = {}) => inShop(kind, name, { name, ...spec });
const policy = (name: string, pattern: string, priority: number, definition: object, spec: object = {}) =>
  named("Policy", name, { pattern, priority, definition, ...spec });
const binding = (source: string, destination: string, routingKey = "#") =>
  inShop("Binding", source, { source, destination, destinationType: "queue", routingKey });
const permission = (permissions: object) =>
  inShop("Permission", "app", { userReference: { name: "app" }, permissions });
const login = (password: string, username = "app"): KubeObject => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login" },
  stringData: { username, password },
});
const user = (spec: object = {}) =>
  topology("User", "app", { tags: ["monitoring"], importCredentialsSecret: { name: "login" }, ...spec });

const DEAD_LETTERS = { "dead-letter-exchange": "dead", "message-ttl": 3_600_000 };
const HARMLESS = { "queue-leader-locator": "balanced" };

const START = [
  rabbitmq(),
  login("first"),
  user(),
  permission(EVERYTHING),
  topology("Vhost", "shop", { name: "shop" }),
  named("Exchange", "events", { type: "topic", durable: true }),
  named("Exchange", "dead", { type: "fanout", durable: true }),
  named("Exchange", "unused"),
  ...["orders", "letters", "idle", "watched", "drained"].map((name) => named("Queue", name)),
  named("Queue", "mail", { type: "quorum" }),
  binding("events", "orders"),
  binding("dead", "letters"),
  policy("dead-letters", "^orders$", 1, DEAD_LETTERS),
  ...["cover", "twin"].map((name) => policy(name, "^mail$", 5, HARMLESS)),
  topology("Vhost", "archive", { name: "archive" }),
  named("Queue", "books", { vhost: "archive", deletionPolicy: "retain" }),
];

describe("topology", () => {
  let project: TestProject;
  let session: Session;
  let place: { name: string; namespace: string };
  let password = "first";
  let current = START;

  const labelOf = ({ kind, metadata }: KubeObject) => `${kind} ${metadata.name}`;
  /** Writes the environment with some manifests put in, and those of the given labels left out. */
  async function edit(...changes: (KubeObject | string)[]): Promise<KubeObject[]> {
    const touched = changes.map((each) => (typeof each === "string" ? each : labelOf(each)));
    const kept = current.filter((each) => !touched.includes(labelOf(each)));
    const all = [...kept, ...changes.filter((each) => typeof each !== "string")];
    await project.write("all", ...all);
    return all;
  }

  const asApp = () => ({ url: `amqp://app:${password}@r.${project.name}.svc/shop` });
  async function send(exchange: string, key: string, bodies: string[]): Promise<void> {
    await using client = await openChannel(project, asApp());
    for (const body of bodies) client.channel.publish(exchange, key, Buffer.from(body), { persistent: true });
    await client.channel.waitForConfirms();
  }
  const namesOf = async (...segments: string[]) =>
    (await session.api.get<{ name: string }[]>(`${path(...segments)}?disable_stats=true`))!
      .map(({ name }) => name)
      .toSorted();
  async function expectHeld(counts: Record<string, number>): Promise<void> {
    await using client = await openChannel(project, asApp());
    for (const [name, count] of Object.entries(counts)) {
      expect([name, (await client.channel.checkQueue(name)).messageCount]).toEqual([name, count]);
    }
  }
  const put = ({ name, applyTo, ...rest }: Policy, vhost: string, collection = "policies") =>
    session.api.send("PUT", path(collection, vhost, name), { ...rest, "apply-to": applyTo });
  const broker = () => `on RabbitmqCluster ${project.name}/r`;

  /** As in a pass that has approved nothing. */
  const unapproved = (): Step => ({
    cluster: project.cluster,
    approved: false,
    gated: true,
    did: (what) => expect.unreachable(what),
    note: (what) => expect.unreachable(what),
    waitFor: async (blocker) => expect(await blocker()).toBeUndefined(),
    remainingMs: () => 120_000,
  });
  async function holderOf(maker: string): Promise<string> {
    const entries = Object.values((await project.get("ConfigMap", "r-topology")).data as Record<string, string>);
    return entries.map((text) => (JSON.parse(text) as { by: string }).by).find((by) => by.endsWith(maker))!;
  }

  beforeAll(async () => {
    project = await TestProject.create("topology");
    place = { name: "r", namespace: project.name };
  });
  afterAll(() => project.dispose());

  test("a first install needs nobody, though a policy limits its queues", async () => {
    await edit();
    await project.up();
    session = (await reach(project.cluster, place)) as Session;
    await send("events", "order.paid", numbered(50));
    await send("", "mail", numbered(20));
    await send("", "drained", ["passing through"]);
    expect(await drain(project, "drained", asApp())).toHaveLength(1);
    await expectHeld({ orders: 50, mail: 20 });
  });

  test("the broker gives every queue and exchange a definition that was predicted", async () => {
    const { api } = session;
    await api.send("PUT", path("vhosts", "trial"), {});
    for (const { kind, name, type } of TARGETS) {
      const body = kind === "queue" ? { arguments: { "x-queue-type": type } } : { type };
      await api.send("PUT", path(`${kind}s`, "trial", name), { ...body, durable: true });
    }
    async function effective({ kind, name }: (typeof TARGETS)[number]): Promise<object> {
      const at = `${path(`${kind}s`, "trial", name)}?disable_stats=true`;
      const live = (await api.get<{ effective_policy_definition?: object; policy?: string }>(at))!;
      if (kind === "queue") return { ...live.effective_policy_definition };
      return live.policy ? (await api.get<Policy>(path("policies", "trial", live.policy)))!.definition : {};
    }

    const edits = fc.constantFrom("a", "b", "c", "d").chain((name) =>
      fc.record({
        name: fc.constant(name),
        policy: fc.option(policyOf(name), { nil: undefined }),
        operator: fc.option(policyOf("imposed", { operator: true }), { nil: undefined, freq: 2 }),
      }),
    );
    const tally = { sure: 0, unsure: 0, shifted: 0 };
    for (const { name, policy: wanted, operator } of await fc.sample(edits, { seed: SEED, numRuns: 50 })) {
      await (operator
        ? put(operator, "trial", "operator-policies")
        : api.delete(path("operator-policies", "trial", "imposed")));
      const shifts = shiftsOf(await new Observer(session).landscape("trial"), { name, policy: wanted });
      const before = await Promise.all(TARGETS.map(effective));
      await (wanted ? put(wanted, "trial") : api.delete(path("policies", "trial", name)));
      const landscape = await new Observer(session).landscape("trial");
      for (const [index, target] of TARGETS.entries()) {
        const [predicted, after] = [definitionsOf(landscape)(target), await effective(target)];
        expect(predicted, JSON.stringify([target, landscape.policies])).toContainEqual(after);
        tally[predicted.length === 1 ? "sure" : "unsure"]++;
        const own = shifts.filter((shift) => shift.target.kind === target.kind && shift.target.name === target.name);
        // A definition changes only as foretold, and a shift that is not in doubt does happen.
        const mayStay = own.every(({ doubt }) => doubt) ? [{ before: after, after }] : [];
        expect([...own.map((shift) => pick(shift, ["before", "after"])), ...mayStay]).toContainEqual({
          before: before[index],
          after,
        });
        if (mayStay.length === 0) tally.shifted++;
      }
    }
    expect(tally.sure).toBeGreaterThan(3 * tally.unsure);
    expect(tally.shifted).toBeGreaterThan(10);
    await api.delete(path("vhosts", "trial"));
  });

  test("edits that may lose something wait and say what, while harmless ones go ahead", async () => {
    await using client = await openChannel(project, asApp());
    await client.channel.consume("watched", () => {});
    const covered = policy("harsh", "^mail$", 0, { "max-length": 5 });
    const harmless = [covered, policy("elsewhere", "^nothing$", 9, { expires: 1 })];
    await edit(
      ...harmless,
      policy("limit", "^orders$", 2, { ...DEAD_LETTERS, "max-length": 5, overflow: "reject-publish" }),
      policy("expiry", "^letters$", 2, { expires: 1_000 }),
      policy("unreadable", "(?i)^IDLE", 2, { "message-ttl": 1 }),
      policy("shadow", "^orders$", 3, HARMLESS),
      permission({ ...EVERYTHING, write: "^events$" }),
      user({ tags: [], limits: { connections: 1 } }),
      topology("Vhost", "shop", { name: "shop", limits: { queues: 2 } }),
    );
    const outcome = await project.plan();
    expect(stakesOf(outcome)).toEqual({
      "Policy limit": expect.stringContaining(`would discard or dead-letter 45 of 50 messages in orders ${broker()}`),
      "Policy expiry": expect.stringContaining("would delete queue letters"),
      "Policy unreadable": expect.stringContaining("cannot be told whether policy unreadable matches"),
      "Policy shadow": expect.stringContaining(`drop the dead letters of orders`),
      "Permission app": expect.stringContaining(`would take from user app the right to write ${broker()}`),
      "User app": expect.stringMatching(/access as monitoring .*refuse new connections of user app, which has 1/),
      "Vhost shop": expect.stringContaining("would refuse new queues of vhost shop, which has 6"),
    });

    current = await edit(...harmless, login((password = "second")));
    await edit(policy("limit", "^orders$", 2, { "max-length": 5 }));
    const held = await project.pass("up");
    expect(held.code, held.output).toBe(2);
    expect(stakesOf(held)).toEqual({
      "Policy limit": expect.stringContaining(`would discard 45 of 50 messages in orders ${broker()}`),
    });
    expect(await namesOf("policies", "shop")).toEqual(["cover", "dead-letters", "elsewhere", "harsh", "twin"]);
    await expectHeld({ orders: 50, mail: 20 });
  });

  test("removals wait unless the broker shows that nothing depends on them", async () => {
    await using client = await openChannel(project, asApp());
    await client.channel.consume("watched", () => {});
    await edit(
      "Queue watched",
      "Queue drained",
      "Queue letters",
      "Binding dead",
      "Exchange dead",
      "Permission app",
      "Policy cover",
      "Policy twin",
      "Policy dead-letters",
      binding("events", "orders", "order.paid"),
      login(password, "another"),
    );
    const outcome = await project.pass("up");
    expect(outcome.code, outcome.output).toBe(2);
    const uncovering = expect.stringContaining(`would discard 15 of 20 messages in mail ${broker()}`);
    expect(stakesOf(outcome)).toEqual({
      "Queue watched": expect.stringContaining(`in watched ${broker()} (it has 1 consumer(s)`),
      "Queue drained": expect.stringContaining("was sent 1 message(s) in the last hour"),
      "Queue letters": expect.stringMatching(/1 binding\(s\).*dead-lettered or held back by queue orders/),
      "Binding dead": expect.stringContaining("dead-lettered or held back by queue orders"),
      "Binding events": expect.stringContaining(`from exchange events to queue orders ${broker()}`),
      "Exchange dead": expect.stringContaining(`would stop routing messages through exchange dead ${broker()}`),
      "Permission app": expect.stringContaining(`would lock user app out of vhost shop ${broker()}`),
      "User app": expect.stringContaining(`would lock out user app and its 1 connection(s) ${broker()}`),
      "Policy cover": uncovering,
      "Policy twin": uncovering,
      "Policy dead-letters": expect.stringContaining(`would drop the dead letters of orders ${broker()}`),
    });
    expect(valuesOf(await project.get("Secret", "login")).username).toBe("app");
    await send("events", "order.sent", ["still routed"]);
    await expectHeld({ orders: 51, mail: 20, letters: 0, watched: 0, drained: 0 });
  });

  test("a step does nothing that has become harmful since its plan, and forgets nothing", async () => {
    const holder = await holderOf("/idle");
    const address = { type: "queue", vhost: "shop", name: "idle" };
    const removal = { place, holder, address, keep: {}, deleteData: false };
    expect(await removalOf(queueKind).effect!(removal, project.cluster)).toMatchObject({ impact: "safe" });
    {
      await using client = await openChannel(project, asApp());
      await client.channel.consume("idle", () => {});
      await expect(removalOf(queueKind).run(removal, unapproved())).rejects.toThrow(/Did not delete .* 1 consumer/);
    }
    expect(await holderOf("/idle")).toBe(holder);

    // As planned while no broker answered.
    const { spec } = policy("late", "^orders$", 9, { ...DEAD_LETTERS, "message-ttl": 1 });
    const write = { rabbitmqName: place, holder, spec, foreseen: { risks: [] }, wait: false };
    await expect(declarationOf(policyKind).run(write, unapproved())).rejects.toThrow(
      "let new messages in orders expire",
    );
    expect(await namesOf("policies", "shop")).not.toContain("late");
  });

  test("what nothing depends on goes unasked, and a policy can be renamed", async () => {
    const renamed = policy("dead-letters", "^orders$", 1, DEAD_LETTERS, { name: "dlx" });
    current = await edit("Queue idle", "Exchange unused", "Queue books", "Policy elsewhere", renamed);
    await project.up();
    expect(await namesOf("queues", "shop")).toEqual(["drained", "letters", "mail", "orders", "watched"]);
    expect(await namesOf("exchanges", "shop")).not.toContain("unused");
    expect(await namesOf("policies", "shop")).toEqual(["cover", "dlx", "harsh", "twin"]);
  });

  test("approval does what the plan said, but takes no retained queue along with its vhost", async () => {
    const limit = policy("limit", "^orders$", 2, { ...DEAD_LETTERS, "max-length": 5, overflow: "reject-publish" });
    current = await edit("Vhost archive", "Queue drained", binding("events", "orders", "order.*"), limit);
    const outcome = await project.up("--yes");
    expect(stakesOf(outcome)["Policy limit"]).toContain("46 of 51 messages in orders");
    expect(planOf(outcome, "Vhost", "archive").changes).toMatchObject([
      { subject: 'keep vhost "archive", since it has retained queues: books' },
    ]);
    await eventually(() => expectHeld({ orders: 5, letters: 46 }));
    expect(await namesOf("queues", "archive")).toEqual(["books"]);
    expect(await namesOf("queues", "shop")).not.toContain("drained");
    const routes = await session.api.get(path("bindings", "shop", "e", "events", "q", "orders"));
    expect(routes).toMatchObject([{ routing_key: "order.*" }]);
  });

  test("plain pulumi does not uncover a harsh policy, though each removal alone would be harmless", async () => {
    current = await edit("Policy cover", "Policy twin");
    const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
    expect(code, output).toBe(0);
    expect(output).toMatch(/Kept policy "(cover|twin)" in vhost "shop", since deleting it would discard 15 of 20/);
    await expectHeld({ mail: 20 });
  });

  test("a destroy ends, and keeps the messages and the way of their dead letters", async () => {
    const { code, output } = await project.pass("destroy", "--yes");
    expect(code, output).toBe(0);
    for (const gone of ['queue "watched"', 'user "app"', 'exchange "events"'])
      expect(output).toContain(`deleted ${gone}`);
    const stay = ['queue "orders"', 'queue "mail"', 'queue "letters"', 'exchange "dead"', 'the binding from "dead"'];
    for (const kept of [...stay, 'vhost "shop"']) expect(output).toContain(`Kept ${kept}`);
    expect(output).toMatch(/Kept policy "(dlx|limit)"/);
  });
});
