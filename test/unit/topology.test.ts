import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { formatFinding } from "../../components/core/findings.ts";
import type { KubeObject, Live, ObjectRef } from "../../components/core/objects.ts";
import { checkManifests } from "../../components/environment/check.ts";
import { keyOfAddress, pathOf } from "../../components/kinds/topology/address.ts";
import { describeGaps, gapsBetween } from "../../components/kinds/topology/guards/compare.ts";
import { generatedUsername, loginOf } from "../../components/kinds/topology/login.ts";
import { listenerOf } from "../../components/kinds/topology/observe/reach.ts";
import { accepts, storedPasswordOf } from "../../components/kinds/topology/password.ts";
import { order } from "../../components/manifests/order.ts";

const apiVersion = "rabbitmq.com/v1beta1";

function topology(kind: string, name: string, spec: object = {}): KubeObject {
  return { apiVersion, kind, metadata: { name }, spec: { rabbitmqClusterReference: { name: "r" }, ...spec } };
}

function secret(name: string, stringData: object, annotations?: Record<string, string>): KubeObject {
  return { apiVersion: "v1", kind: "Secret", metadata: { name, annotations }, stringData };
}

async function check(...manifests: object[]) {
  const folder = await mkdtemp(join(tmpdir(), "holdfast-test-"));
  await writeFile(join(folder, "all.yaml"), manifests.map((each) => stringify(each)).join("---\n"));
  const checked = await checkManifests([folder]).finally(() => rm(folder, { recursive: true }));
  return { ...checked, said: checked.problems.map(formatFinding) };
}

describe("offline checks", () => {
  const queue = (spec: object) => topology("Queue", "q", { name: "q", ...spec });
  const shovel = (spec: object) => topology("Shovel", "s", { name: "s", uriSecret: { name: "s" }, ...spec });
  const stream = (spec: object) => ({
    ...topology("SuperStream", "s", { name: "s", ...spec }),
    apiVersion: "rabbitmq.com/v1alpha1",
  });
  const permission = (spec: object) => topology("Permission", "p", { vhost: "/", permissions: {}, ...spec });

  test.each([
    [
      queue({ rabbitmqClusterReference: { name: "r", connectionSecret: { name: "s" } } }),
      "both name and connectionSecret",
    ],
    [queue({ rabbitmqClusterReference: {} }), "rabbitmqClusterReference: It names no cluster"],
    [queue({ type: "quorum", durable: false }), "spec.durable: A quorum queue must be durable"],
    [queue({ arguments: { "x-queue-type": "stream" }, autoDelete: true }), "spec.autoDelete: A stream queue"],
    [queue({ type: "classic", arguments: { "x-queue-type": "quorum" } }), 'but spec.type is "classic"'],
    [queue({ type: "qourum" }), 'no queue type "qourum"'],
    [queue({ name: "amq.mine" }), "RabbitMQ reserves"],
    [queue({ name: ".." }), "spec.name: This cannot be a name"],
    [queue({ vhost: "two\nlines" }), "spec.vhost: This cannot be a name"],
    [queue({ name: "é".repeat(128) }), "limit of 255 bytes"],
    [queue({ durabel: true }), 'Did you mean "durable"?'],
    [permission({}), "It names no user"],
    [permission({ user: "a", userReference: { name: "a" } }), "both user and userReference"],
    [topology("Policy", "p", { name: "p", pattern: "", definition: {} }), "no empty policy"],
    [topology("Vhost", "v", { name: "v", tags: ["a,b"] }), "split or trim"],
    [topology("User", "u", { tags: ["root,wheel"] }), "spec.tags[0]"],
    [topology("Binding", "b", { source: "a", destination: "b" }), "spec.destinationType"],
    [shovel({}), "It has no source"],
    [shovel({ srcQueue: "a", destProtocol: "amqp10" }), "spec.destAddress: This is required with amqp10"],
    [shovel({ srcQueue: "a", srcDeleteAfter: "soon" }), "no time to stop"],
    [stream({ routingKeys: ["a", "b", "b"] }), "Give each a key of its own"],
    [stream({ name: "other" }), "RabbitMQ gets the name s"],
    [topology("SchemaReplication", "s", { secretBackend: { vault: { secretPath: "a" } } }), "does not log in to Vault"],
    [{ ...queue({}), apiVersion: "rabbitmq.com/v1" }, 'Did you mean "rabbitmq.com/v1beta1"?'],
    [topology("Qeueu", "q"), 'Did you mean "Queue"?'],
  ])("%#: reports $1", async (manifest, expected) => {
    expect((await check(manifest)).said).toEqual([expect.stringContaining(expected)]);
  });

  test("another project's kind of the same name is a plain object", async () => {
    const { said, manifests } = await check({ apiVersion: "kyverno.io/v1", kind: "Policy", metadata: { name: "p" } });
    expect(said).toEqual([]);
    expect(manifests[0]?.format).toBeUndefined();
  });

  test("the defaults are the operator's", async () => {
    const { manifests } = await check(queue({}), topology("Exchange", "e", { name: "e" }));
    expect(manifests.map(({ manifest }) => manifest)).toMatchObject([
      { spec: { vhost: "/", durable: true, autoDelete: false, deletionPolicy: "delete" } },
      { spec: { vhost: "/", durable: false, type: "direct" } },
    ]);
  });

  test("two manifests for one queue are refused, though not in different vhosts or clusters", async () => {
    const other = (spec: object) => topology("Queue", "other", { name: "q", ...spec });
    expect((await check(queue({}), other({ vhost: "/" }))).said).toEqual([
      expect.stringContaining('It makes queue "q" of RabbitmqCluster default/r, and so does Queue default/q'),
    ]);
    expect((await check(queue({}), other({ vhost: "b" }))).said).toEqual([]);
    expect((await check(queue({}), other({ rabbitmqClusterReference: { name: "s" } }))).said).toEqual([]);
  });

  test("each manifest follows what it needs, by the names in RabbitMQ", async () => {
    const importing = (name: string) => topology("User", name, { importCredentialsSecret: { name } });
    const { manifests, said } = await check(
      topology("Binding", "b", { vhost: "V", source: "E", destination: "Q", destinationType: "queue" }),
      topology("Permission", "by-name", { vhost: "V", user: "Ann", permissions: {} }),
      topology("Permission", "by-reference", { vhost: "/", userReference: { name: "bob" }, permissions: {} }),
      queue({ vhost: "V", name: "Q" }),
      topology("Exchange", "e", { vhost: "V", name: "E" }),
      ...["ann", "bob", "unknown"].map(importing),
      topology("Vhost", "v", { name: "V" }),
      secret("ann", { username: "Ann" }),
      secret("bob", { username: "Bob" }),
      { apiVersion, kind: "RabbitmqCluster", metadata: { name: "r" } },
    );
    expect(said).toEqual([]);
    const short = (id: string) => id.replace(/^local\/(\w+).*\//, "$1 ");
    const needs = Object.fromEntries(order(manifests).map(({ id, needs }) => [short(id), needs.map(short)]));
    expect(needs).toMatchObject({
      "Binding b": ["RabbitmqCluster r", "Vhost v", "Exchange e", "Queue q"],
      "Permission by-name": ["RabbitmqCluster r", "Vhost v", "User ann", "User unknown"],
      "Permission by-reference": ["RabbitmqCluster r", "User bob"],
      "User ann": ["RabbitmqCluster r", "Secret ann"],
    });
  });
});

describe("addresses", () => {
  test("names are percent-encoded, and never step out of their path", () => {
    expect(pathOf({ type: "queue", vhost: "/", name: "a b%?#" })).toBe("/queues/%2F/a%20b%25%3F%23");
    expect(() => pathOf({ type: "user", name: ".." })).toThrow("cannot address");
  });

  test("a key is stored state, so it does not change", () => {
    expect(keyOfAddress({ name: "r", namespace: "n" }, { type: "queue", vhost: "/", name: "q" })).toBe(
      "02ab8fc168526c85",
    );
  });

  test.each([
    ["", { port: 15672, tls: false, prefix: "" }],
    ["management.ssl.port = 15671\nmanagement.tcp.port = 8080", { port: 8080, tls: false, prefix: "" }],
    ["management.ssl.port = 15671\nmanagement.path_prefix = /mq/", { port: 15671, tls: true, prefix: "/mq" }],
  ])("the management listener of %j", (config, expected) => {
    expect(listenerOf({ "userDefinedConfiguration.conf": config })).toEqual(expected);
  });
});

test("gaps name what differs, including what only the broker has, and skip what the manifest leaves open", () => {
  const live = { type: "quorum", priority: 5, definition: { "max-length": 1 }, node: "a" };
  const gaps = gapsBetween(live, { type: undefined, priority: 0, definition: { expires: 9 } });
  expect(describeGaps(gaps)).toBe("priority 5 → 0, definition.max-length 1 → unset, definition.expires unset → 9");
});

describe("passwords", () => {
  const login = { username: "u", password: "test12" };

  test("a hash in the broker's own default algorithm is recognised", () => {
    const stored = {
      password_hash: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
      hashing_algorithm: "rabbit_password_hashing_sha256",
    };
    expect(accepts(stored, login)).toBe(true);
    expect(accepts(stored, { ...login, password: "test13" })).toBe(false);
    expect(accepts({ ...stored, hashing_algorithm: "a_plugins_own" }, login)).toBe(false);
  });

  test("an imported hash wins, and an empty one means no password", () => {
    const stored = storedPasswordOf(login);
    expect(accepts(stored, login)).toBe(true);
    expect(storedPasswordOf({ ...login, passwordHash: stored.password_hash })).toEqual(stored);
    expect(storedPasswordOf({ ...login, passwordHash: "" }).password_hash).toBe("");
    expect(accepts(stored, { ...login, passwordHash: "" })).toBe(false);
  });
});

describe("a User's credentials", () => {
  const kept = secret("u-user-credentials", { username: "old", password: "kept" });
  function resolve(imports: boolean, live: KubeObject[], declared: KubeObject[] = []) {
    const among = (all: KubeObject[], { name }: ObjectRef) => all.find(({ metadata }) => metadata.name === name);
    const spec = imports ? { importCredentialsSecret: { name: "mine" } } : {};
    return loginOf(
      { apiVersion, kind: "User", metadata: { name: "u" }, spec },
      {
        live: async <Body>(ref: ObjectRef) => among(live, ref) as Live<Body> | undefined,
        declared: (ref) => among(declared, ref),
        openEnded: false,
      },
    );
  }

  test("are generated once, and after that the live Secret wins", async () => {
    const { login } = await resolve(false, []);
    expect(login).toEqual({ username: generatedUsername({ name: "u" }), password: expect.stringMatching(/^.{32}$/) });
    expect((await resolve(false, [kept])).login).toEqual({ username: "old", password: "kept" });
  });

  test("imported values win, a declared Secret over the live one, and a missing password stays as generated", async () => {
    const live = [kept, secret("mine", { username: "live", password: "live" })];
    expect((await resolve(true, live)).login).toEqual({ username: "live", password: "live" });
    const { login } = await resolve(true, live, [secret("mine", { username: "new" })]);
    expect(login).toEqual({ username: "new", password: "kept" });
  });

  test("values from the stack's config are read from the live Secret when they cannot be decrypted", async () => {
    const declared = secret("mine", {}, { "holdfast.dev/from-config": "username=a, password=b" });
    const values = { username: "app", password: "applied" };
    expect(await resolve(true, [secret("mine", values)], [declared])).toMatchObject({ login: values, findings: [] });
    expect((await resolve(true, [], [declared])).findings).toEqual([]);
  });

  test.each([
    [[], "does not exist"],
    [[secret("mine", { password: "p" })], "has no username"],
    [[secret("mine", { username: "u\n" })], "cannot be a name"],
    [[secret("mine", { username: "u", passwordHash: "c2hvcnQ=" })], "not a salted SHA-512 hash"],
  ])("%#: an import is refused when it $1", async (live, expected) => {
    expect((await resolve(true, live)).findings).toMatchObject([{ message: expect.stringContaining(expected) }]);
  });
});

test("a Shovel that is unchecked is left to its operator, as a plain object", async () => {
  const metadata = { name: "s", annotations: { "holdfast.dev/unchecked": "true" } };
  const { said, manifests } = await check({ ...topology("Shovel", "s"), metadata });
  expect([said, manifests[0]!.rendered]).toMatchObject([[], [{ kind: "Shovel" }]]);
});

test("what a connection Secret leads to is applied first, if the environment has it", async () => {
  const queue = topology("Queue", "q", { name: "q", rabbitmqClusterReference: { connectionSecret: { name: "way" } } });
  const cluster = { apiVersion, kind: "RabbitmqCluster", metadata: { name: "bus" }, spec: { image: "rabbitmq:4.2.5" } };
  async function needs(uri: string) {
    const entries = order((await check(queue, secret("way", { uri }), cluster)).manifests);
    return entries.find(({ manifest }) => manifest.kind === "Queue")!.needs.map((id) => id.split("/").at(-1));
  }
  expect([await needs("bus.default.svc:15672"), await needs("https://bus.example.com")]).toEqual([
    ["way", "bus"],
    ["way"],
  ]);
});
