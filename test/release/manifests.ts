/** What a release is asked to apply when it is recorded: every kind, and every source of backups. */
import type { KubeObject } from "../../components/core/objects.ts";
import { NODE_ADDRESS } from "../../sandbox/cluster/addresses.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { cronAnything, elCarroSchedule, schedule } from "../support/backup.ts";
import { options } from "../support/project.ts";
import { rabbitmq } from "../support/rabbitmq.ts";
import { configMap, nodePort } from "../support/service.ts";
import { FIRST, SKIP_SETUP, teamCity } from "../support/teamcity.ts";

const secret = (name: string, stringData: object): KubeObject => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

const onBroker = (kind: string, name: string, spec: object): KubeObject => ({
  apiVersion: "rabbitmq.com/v1beta1",
  kind,
  metadata: { name },
  spec: { ...spec, rabbitmqClusterReference: { name: "r" } },
});

function topology(): KubeObject[] {
  const vhost = "shop";
  const permissions = { configure: ".*", write: ".*", read: ".*" };
  const route = { source: "events", destination: "paid", destinationType: "queue", routingKey: "order.#" };
  return [
    onBroker("Queue", "orders", { name: "orders", type: "quorum", durable: true }),
    onBroker("Vhost", "shop", { name: vhost, tags: ["eu"], defaultQueueType: "quorum" }),
    onBroker("User", "app", { tags: ["management"] }),
    onBroker("Permission", "app", { vhost, userReference: { name: "app" }, permissions }),
    onBroker("Policy", "long", { vhost, name: "long", pattern: "^paid", definition: { "max-length": 1_000 } }),
    onBroker("Exchange", "events", { vhost, name: "events", type: "topic", durable: true }),
    onBroker("Queue", "paid", { vhost, name: "paid", durable: true, deletionPolicy: "retain" }),
    onBroker("Binding", "paid", { vhost, ...route }),
  ];
}

function alloyDb(project: string): KubeObject[] {
  const { cluster, instance, pool, user } = manifestsIn(project);
  const password = { valueFrom: { secretKeyRef: { name: "login", key: "password" } } };
  return [
    cluster("main", { initialUser: { password }, continuousBackupConfig: { recoveryWindowDays: 14 } }),
    instance("primary", "main", { machineConfig: { cpuCount: 2 } }),
    pool("pool", "main"),
    user("app", "main", { password, databaseRoles: ["alloydbsuperuser"] }),
  ];
}

function schedules(): KubeObject[] {
  const google = { name: "main", credentialsSecret: "google", endpoint: `http://${NODE_ADDRESS}:8700/v1beta/` };
  const container = {
    podSpec: { containers: [{ name: "dump", image: "busybox:stable", command: ["true"] }] },
    restoreCommand: ["sh", "-c", 'echo "restoring from $BACKUP_NAME"'],
  };
  const template = { apiVersion: "v1", kind: "ConfigMap", data: { state: "done" } };
  const finished = { fieldPath: "{.data.state}", succeeded: ["done"] };
  const calendar = { backupRetentionPolicy: { backupRetention: 2, keepDaily: 7, keepWeekly: 4 } };
  return [
    secret("google", { token: "of-a-fixture" }),
    schedule("secrets", { rabbitmq: { name: "r" } }, undefined, { restoreDrill: { schedule: "0 0 29 2 *" } }),
    schedule("files", { rabbitmq: { name: "r", storage: { size: "1Gi" } } }, undefined, calendar),
    schedule("ci", { teamCity: { name: "tc", storage: { size: "1Gi" } } }),
    schedule("database", { alloydb: google }),
    schedule("volume", { volumeSnapshot: { claimName: "data" } }),
    schedule("dump", { container }),
    schedule("resource", { resource: { template, finished } }),
    elCarroSchedule("oracle"),
    cronAnything("anything", { template }),
  ];
}

function placed(namespace: string): KubeObject[] {
  const placement = "local, edge";
  const overrides = "edge: {data: {where: edge}}";
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, ...options({ placement }) } },
    {
      ...configMap("staged", { where: "local" }),
      metadata: { name: "staged", ...options({ placement, stages: "edge", overrides }) },
    },
    {
      apiVersion: "clusters.verrazzano.io/v1alpha1",
      kind: "MultiClusterSecret",
      metadata: { name: "wrapped" },
      spec: { placement: { clusters: [{ name: "edge" }] }, template: { stringData: { key: "of-a-fixture" } } },
    },
  ];
}

/** By file. `name` is that of the environment, its namespace and its Google project. */
export function filesOf(name: string): Record<string, KubeObject[]> {
  return {
    namespace: placed(name),
    all: [
      configMap("settings", { a: "1" }),
      nodePort("web"),
      secret("login", { password: "of-a-fixture" }),
      rabbitmq(),
      teamCity(FIRST, { databaseSecret: undefined, startupPropertiesConfig: SKIP_SETUP }),
    ],
    topology: topology(),
    alloydb: alloyDb(name),
    backups: schedules(),
  };
}

/** A user's own program, beside the environment in `namespace`. Its broker is stopped, to spare the machine. */
export const programFor = (namespace: string) => `import * as k8s from "@pulumi/kubernetes";
import { BackupSchedule, Queue, RabbitmqCluster, User } from "holdfast";

const provider = new k8s.Provider("mine", { context: "sandbox", namespace: "${namespace}" });
const rabbitmqClusterReference = { name: "r" };
new RabbitmqCluster("stopped", { spec: { replicas: 0, image: "rabbitmq:4.2.5-management" } }, { provider });
new Queue("own-queue", { spec: { name: "own", durable: true, rabbitmqClusterReference } }, { provider });
new User("own-user", { spec: { rabbitmqClusterReference } }, { provider });
new BackupSchedule("own", { spec: { schedule: "0 0 29 2 *", source: { rabbitmq: { name: "r" } } } }, { provider });
`;
