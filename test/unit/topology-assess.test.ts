/** What a topology manifest does when there is no broker to ask, and when it changes hands. */
import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { Cluster } from "../../components/core/cluster.ts";
import { formatFinding } from "../../components/core/findings.ts";
import type { KubeObject, ObjectRef } from "../../components/core/objects.ts";
import type { Step } from "../../components/core/procedure.ts";
import { checkHandovers, refuseRivals } from "../../components/environment/handover.ts";
import { rabbitmqClusterSchema } from "../../components/kinds/rabbitmq/schema/index.ts";
import { keyOfAddress } from "../../components/kinds/topology/address.ts";
import { TOPOLOGY } from "../../components/kinds/topology/index.ts";
import { queue } from "../../components/kinds/topology/kinds/queue.ts";
import { removalOf } from "../../components/kinds/topology/steps/remove.ts";
import { createContext, judge } from "../../components/kubernetes/objects/verdict.ts";

const remove = removalOf(queue);
const apiVersion = "rabbitmq.com/v1beta1";
const rabbitmqName = { name: "r", namespace: "mq" };
const address = { type: "queue", vhost: "/", name: "orders" } as const;
const KEY = keyOfAddress(rabbitmqName, address);
const OWNER = "p/dev/Queue.rabbitmq.com/mq/q";
const FORMER = "p/dev/Queue.rabbitmq.com/mq/old";

const object = (kind: string, name: string, rest: object) => ({ apiVersion: "v1", kind, metadata: { name }, ...rest });
const statefulSet = (replicas: number) => object("StatefulSet", "r-server", { spec: { replicas } });
const inventory = (by: string) => object("ConfigMap", "r-topology", { data: { [KEY]: JSON.stringify({ by }) } });
const declaredCluster = (replicas: number, annotations = {}) =>
  rabbitmqClusterSchema.parse({
    apiVersion,
    kind: "RabbitmqCluster",
    metadata: { ...rabbitmqName, annotations },
    spec: { replicas },
  });

/** An API server with these objects, every namespace and no pod. */
function clusterOf(live: KubeObject[]): Cluster {
  const ofKind = (wanted: string) => live.filter(({ kind }) => kind === wanted);
  return {
    server: randomUUID(),
    get: async ({ kind, name }: ObjectRef) =>
      kind === "Namespace" ? {} : ofKind(kind).find(({ metadata }) => metadata.name === name),
    list: async ({ kind }: ObjectRef) => ofKind(kind),
    patch: async () => {},
  } as unknown as Cluster;
}

async function assess(live: KubeObject[], declared?: KubeObject, metadata: object = {}, name = "orders") {
  const manifest = TOPOLOGY.queue.schema.parse({
    apiVersion,
    kind: "Queue",
    metadata: { name: "q", namespace: "mq", ...metadata },
    spec: { name, rabbitmqClusterReference: rabbitmqName },
  });
  const context = createContext(clusterOf(live), {
    declared: ({ kind }) => (kind === "RabbitmqCluster" ? declared : undefined),
    all: [],
    config: {},
    openEnded: false,
    adopting: false,
  });
  const verdict = await judge(TOPOLOGY.queue, manifest, context, OWNER);
  const parts = verdict.phases.flat();
  return {
    entry: { cluster: "local" },
    manifest,
    verdict,
    said: verdict.findings.map(formatFinding).join("\n"),
    task: parts.find((part) => part.part === "task"),
    teardowns: parts.filter((part) => part.part === "teardown"),
  };
}

describe("without a broker", () => {
  test("the task is due if the cluster is being made or brought back", async () => {
    for (const live of [[], [statefulSet(0), inventory(OWNER)]]) {
      const { task } = await assess(live, declaredCluster(1));
      expect(task).toMatchObject({ due: { summary: 'declare queue "orders"' }, input: { wait: true } });
    }
  });

  test.each([1, 0])("nothing is due or refused while a cluster of %i has no pod", async (replicas) => {
    const { task, said } = await assess([statefulSet(replicas), inventory(OWNER)], declaredCluster(replicas));
    expect([task?.due, said]).toEqual([undefined, ""]);
  });

  test("a new manifest is entered without waiting for brokers that are down", async () => {
    const { task } = await assess([statefulSet(1)], declaredCluster(1));
    expect(task).toMatchObject({ due: { summary: expect.stringContaining("once a broker") }, input: { wait: false } });
  });

  test("a cluster that is neither declared nor live is refused", async () => {
    expect((await assess([])).said).toContain("RabbitmqCluster mq/r is neither declared nor running");
  });

  test.each([
    [[statefulSet(1)], "Progressing"],
    [[statefulSet(0)], "Healthy"],
  ])("%#: health is unknown, and says why", async (live, state) => {
    const health = await (
      await TOPOLOGY.queue.load()
    ).health((await assess(live)).manifest, clusterOf(live), { all: [], config: {} });
    expect(health).toMatchObject({
      state,
      conditions: [{ status: "Unknown", message: expect.stringContaining("mq/r") }],
    });
  });

  test.each([
    [[], "safe", "its cluster is gone"],
    [[inventory(OWNER), statefulSet(0)], "safe", "is scaled to zero"],
    [[inventory(OWNER), statefulSet(1)], "destructive", "no broker of RabbitmqCluster mq/r answers"],
    [[inventory(FORMER), statefulSet(1)], "safe", "mq/old holds it now"],
  ])("%#: a teardown succeeds with a note", async (live, impact, note) => {
    const input = { place: rabbitmqName, holder: OWNER, address, keep: {}, deleteData: true };
    const notes: string[] = [];
    const step: Step = {
      cluster: clusterOf(live),
      approved: true,
      did: (what) => expect.unreachable(what),
      note: (what) => notes.push(what),
      waitFor: async (blocker) => expect(await blocker()).toBeUndefined(),
      remainingMs: () => 60_000,
    };
    expect((await remove.effect!(input, step.cluster)).impact).toBe(impact);
    await remove.run(input, step);
    expect(notes).toEqual([expect.stringContaining(note)]);
  });
});

test.each([
  [undefined, false],
  ["other", false],
  ["other,shop", true],
  ["*", true],
])("topology-allowed-namespaces %j admits the namespace shop: %s", async (list, allowed) => {
  const cluster = declaredCluster(1, { "rabbitmq.com/topology-allowed-namespaces": list });
  const { said } = await assess([], cluster, { namespace: "shop" });
  expect(said).toMatch(allowed ? /^$/ : /takes no topology from the namespace shop/);
});

describe("changing hands", () => {
  const paused = { annotations: { "holdfast.dev/paused": "true" } };

  test("a renamed manifest inherits the teardown, even while the brokers are down", async () => {
    const { task, teardowns } = await assess([statefulSet(1), inventory(FORMER)]);
    expect(task?.due?.summary).toBe('take over queue "orders" from Queue.rabbitmq.com/mq/old');
    expect(teardowns).toMatchObject([{ key: KEY, formerMaker: "Queue.rabbitmq.com/mq/old" }]);
  });

  test("what another stack holds is refused, unless it is adopted", async () => {
    const live = [statefulSet(1), inventory("p/prod/Queue.rabbitmq.com/mq/q")];
    expect((await assess(live)).said).toContain('Queue "orders" belongs to p/prod/Queue.rabbitmq.com/mq/q');
    const adopted = await assess(live, undefined, { annotations: { "holdfast.dev/adopt": "true" } });
    expect(adopted).toMatchObject({ said: "", teardowns: [{ formerMaker: undefined }] });
  });

  test("an edited spec.name gives up the old teardown", async () => {
    const { teardowns } = await assess([statefulSet(1), inventory(OWNER)], undefined, {}, "new");
    expect(teardowns.map(({ key }) => key)).toEqual([expect.not.stringContaining(KEY)]);
  });

  test("plain pulumi stops rather than leave out a paused heir and run the old teardown", async () => {
    const live = [statefulSet(1), inventory(FORMER)];
    const [heir, pausedHeir] = [await assess(live), await assess(live, undefined, paused)];
    expect(() => checkHandovers([heir])).not.toThrow();
    expect(() => checkHandovers([pausedHeir])).toThrow("but is paused");
  });

  test("two manifests that turn out to name one thing are both refused", async () => {
    const both = refuseRivals([
      await assess([statefulSet(1)]),
      await assess([statefulSet(1)], undefined, { name: "b" }),
    ]);
    const message = "Queue mq/q and Queue mq/b stand for the same thing.";
    expect(both.map(({ verdict }) => verdict.findings)).toMatchObject([[{ message }], [{ message }]]);
  });
});
