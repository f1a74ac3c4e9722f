import * as fc from "fast-check";
import { expect, test } from "vitest";
import { renderCluster, replicasOf } from "../../components/kinds/rabbitmq/render/index.ts";
import { configOf, containerOf, KNOWN, manifestOf, namesIn, podOf, render, withPod } from "./rabbitmq-fixtures.ts";

const SIDECAR = { name: "sidecar", image: "busybox" };
const withEnv = (names: string[]) =>
  withPod({ containers: [{ name: "rabbitmq", env: names.map((name) => ({ name, value: "x" })) }] });

test.for([
  [["sidecar"], ["sidecar", "rabbitmq"]],
  [
    ["rabbitmq", "sidecar"],
    ["rabbitmq", "sidecar"],
  ],
  [
    ["b", "a", "rabbitmq"],
    ["b", "a", "rabbitmq"],
  ],
])("the containers %j merge into %j", ([written = [], merged]) => {
  const cluster = render(withPod({ containers: written.map((name) => ({ name, image: "x" })) }));
  expect(namesIn(podOf(cluster).containers)).toEqual(merged);
});

test("variables end in the order that the operator's swaps leave", () => {
  expect(namesIn(containerOf(render(withEnv(["A", "B"]))).env).slice(0, 6)).toEqual([
    "MY_POD_NAME",
    "MY_POD_NAMESPACE",
    "K8S_SERVICE_NAME",
    "B",
    "A",
    "RABBITMQ_ENABLED_PLUGINS_FILE",
  ]);
});

test("whatever is added, no variable is lost and the pod's identity comes first", () => {
  const own = namesIn(containerOf(render()).env);
  const written = fc.shuffledSubarray(["A", "B", "C", "D", "RABBITMQ_NODENAME", "RABBITMQ_USE_LONGNAME"]);
  const property = fc.property(written, (names) => {
    const merged = namesIn(containerOf(render(withEnv(names))).env);
    expect(merged.slice(0, 3)).toEqual(own.slice(0, 3));
    expect(merged.toSorted()).toEqual([...new Set([...own, ...names])].sort());
  });
  fc.assert(property, { seed: 1 });
});

test("behind a sidecar, the broker still has its probes replaced and its mounts put in order", () => {
  const probe = { exec: { command: ["true"] } };
  const volumeMounts = [{ name: "pod-info", mountPath: "/extra" }];
  const patch = { name: "rabbitmq", startupProbe: probe, readinessProbe: probe, livenessProbe: probe, volumeMounts };
  const broker = containerOf(render(withPod({ containers: [SIDECAR, patch] })));
  expect([broker.startupProbe, broker.readinessProbe, broker.livenessProbe]).toEqual([probe, probe, probe]);
  expect(namesIn(broker.volumeMounts).slice(0, 3)).toEqual(["rabbitmq-erlang-cookie", "persistence", "pod-info"]);
});

test("an empty securityContext removes only that of the container it names", () => {
  const cluster = render(
    withPod({ initContainers: [{ ...SIDECAR, securityContext: {} }], securityContext: { fsGroup: 7 } }),
  );
  expect(containerOf(cluster, "sidecar")).not.toHaveProperty("securityContext");
  expect(containerOf(cluster, "setup-container").securityContext).toMatchObject({ runAsNonRoot: true });
  expect(podOf(cluster).securityContext).toMatchObject({ fsGroup: 7, runAsUser: 999 });
});

test("a list without a merge key is replaced, but not by an empty one", () => {
  const merged = (tolerations: { key: string }[]) =>
    podOf(render({ tolerations: [{ key: "a" }], ...withPod({ tolerations }) })).tolerations;
  expect(merged([{ key: "b" }])).toEqual([{ key: "b" }]);
  expect(merged([])).toEqual([{ key: "a" }]);
});

test("the StatefulSet's own fields are replaced, and the replica count is one everywhere", () => {
  const spec = {
    replicas: 5,
    serviceName: "other",
    selector: { matchLabels: { tier: "mq" } },
    podManagementPolicy: "OrderedReady",
    updateStrategy: { type: "OnDelete" },
    minReadySeconds: 9,
  } as const;
  const template = { metadata: { labels: { tier: "mq" }, annotations: { "a.kubernetes.io/b": "c" } } };
  const manifest = manifestOf({
    override: { statefulSet: { metadata: template.metadata, spec: { ...spec, template } } },
  });
  const cluster = renderCluster(manifest, KNOWN);
  expect(cluster.statefulSet.spec).toEqual(expect.objectContaining(spec));
  expect(cluster.statefulSet).toMatchObject({ ...template, spec: { template } });
  expect(replicasOf(manifest)).toBe(5);
  expect(configOf(cluster, "operatorDefaults.conf")).toContain("cluster_formation.target_cluster_size_hint = 5");
});

test("Service ports merge by number, and the nodes' Service is untouched", () => {
  const cluster = render({
    override: { service: { spec: { type: "NodePort", ports: [{ port: 5672, nodePort: 30672 }] } } },
  });
  expect(cluster.service.spec.type).toBe("NodePort");
  expect(cluster.service.spec.ports?.filter(({ nodePort }) => nodePort)).toEqual([
    { name: "amqp", port: 5672, targetPort: 5672, nodePort: 30672, protocol: "TCP", appProtocol: "amqp" },
  ]);
  expect(cluster.nodesService).toEqual(render().nodesService);
});

test("editing what was rendered changes neither the manifest nor a later rendering", () => {
  const manifest = manifestOf({ tolerations: [{ key: "a" }] });
  const first = renderCluster(manifest, KNOWN);
  const before = structuredClone(first);
  containerOf(first).securityContext?.capabilities?.drop?.pop();
  podOf(first).tolerations?.pop();
  expect(renderCluster(manifest, KNOWN)).toEqual(before);
});
