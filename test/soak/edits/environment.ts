/** The manifests that the run starts from: every kind, as small as it can be. */
import { rabbitmq } from "../../support/rabbitmq.ts";
import { claim, FIRST, node, SKIP_SETUP } from "../../support/teamcity.ts";
import type { Doc } from "./documents.ts";

const LEAP_DAY = "0 0 29 2 *";
const ALLOYDB = "alloydb.cnrm.cloud.google.com/v1beta1";
const TOPOLOGY = "rabbitmq.com/v1beta1";

export const ALL_RIGHTS = { configure: ".*", write: ".*", read: ".*" };

/** Gives a function that makes the documents of one file. */
export function inFile(file: string, namespace: string) {
  return (apiVersion: string, kind: string, name: string, body: object): Doc => ({
    role: name,
    file,
    manifest: structuredClone({ apiVersion, kind, metadata: { name, namespace }, ...body }),
  });
}

export function topologyIn(file: string, namespace: string, cluster = { name: "bus", namespace }) {
  return (kind: string, name: string, spec: object) =>
    inFile(file, namespace)(TOPOLOGY, kind, name, { spec: { ...spec, rabbitmqClusterReference: cluster } });
}

export function deployment(app: string, replicas: number, more: object = {}): object {
  const containers = [{ name: "main", image: "busybox:stable", command: ["sleep", "36000"], ...more }];
  const template = { metadata: { labels: { app } }, spec: { terminationGracePeriodSeconds: 1, containers } };
  return { spec: { replicas, selector: { matchLabels: { app } }, template } };
}

function brokers(namespace: string): Doc[] {
  // Erlang's idle schedulers would spin on cores that the passes need.
  const envConfig = 'SERVER_ADDITIONAL_ERL_ARGS="+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none"';
  return Object.entries({ bus: "1Gi", cache: "0" }).map(([name, storage]) => {
    const { apiVersion, kind, spec } = rabbitmq({ persistence: { storage }, rabbitmq: { envConfig } });
    const doc = inFile("brokers", namespace)(apiVersion, kind, name, { spec });
    doc.manifest.metadata.annotations = { "rabbitmq.com/topology-allowed-namespaces": "*" };
    return doc;
  });
}

function topology(namespace: string): Doc[] {
  const [access, routes, policies] = [
    topologyIn("access", namespace),
    topologyIn("routes", namespace),
    topologyIn("policies", namespace),
  ];
  const vhost = "shop";
  const policy = (name: string, pattern: string, priority: number, definition: object) =>
    policies("Policy", name, { name, vhost, pattern, applyTo: "queues", priority, definition });
  return [
    access("Vhost", "shop", { name: vhost }),
    inFile("access", namespace)("v1", "Secret", "app-login", { stringData: { username: "app", password: "Pw-app-1" } }),
    access("User", "app", { importCredentialsSecret: { name: "app-login" } }),
    access("Permission", "app-in-shop", { vhost, userReference: { name: "app" }, permissions: ALL_RIGHTS }),
    routes("Exchange", "events", { name: "events", vhost, durable: true }),
    routes("Queue", "orders", { name: "orders", vhost, type: "quorum" }),
    routes("Queue", "audit", { name: "audit", vhost, type: "classic", deletionPolicy: "retain" }),
    routes("Queue", "retries", { name: "retries", vhost, type: "classic" }),
    routes("Queue", "jobs", { name: "jobs", vhost, type: "classic" }),
    routes("Binding", "to-orders", {
      vhost,
      source: "events",
      destination: "orders",
      destinationType: "queue",
      routingKey: "order",
    }),
    policy("dead-letters", "^retries$", 5, { "dead-letter-exchange": "events", "dead-letter-routing-key": "order" }),
    // Only the higher priority of the first keeps the second from the queue.
    policy("roomy", "^audit$", 5, { "max-length": 100_000 }),
    policy("tight", "^(audit|scratch)$", 1, { "max-length": 5 }),
    topologyIn("brokers", namespace, { name: "cache", namespace })("Queue", "sessions", { name: "sessions" }),
  ];
}

function application(namespace: string): Doc[] {
  const doc = inFile("application", namespace);
  const envFrom = [
    { configMapRef: { name: "settings", optional: true } },
    { secretRef: { name: "api-key", optional: true } },
  ];
  return [
    doc("v1", "PersistentVolumeClaim", "files", { spec: claim("files", "").spec }),
    doc("rbac.authorization.k8s.io/v1", "Role", "reader", {
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    }),
    doc("networking.k8s.io/v1", "NetworkPolicy", "closed", {
      spec: { podSelector: { matchLabels: { app: "web" } }, policyTypes: ["Ingress"] },
    }),
    doc("v1", "Secret", "api-key", { stringData: { key: "Pw-api-1" } }),
    doc("v1", "ConfigMap", "settings", { data: { level: "0" } }),
    doc("apps/v1", "Deployment", "web", deployment("web", 2, { envFrom })),
  ];
}

function schedules(namespace: string): Doc[] {
  const schedule = (name: string, spec: object) =>
    inFile("backups", namespace)("holdfast.dev/v1", "BackupSchedule", name, {
      spec: { schedule: LEAP_DAY, timeoutSeconds: 120, ...spec },
    });
  return [
    schedule("definitions", { source: { rabbitmq: { name: "bus" } }, backupRetentionPolicy: { backupRetention: 7 } }),
    schedule("snapshots", { source: { volumeSnapshot: { claimName: "files" } } }),
  ];
}

function database(namespace: string): Doc[] {
  const doc = inFile("database", namespace);
  const clusterRef = { name: "db" };
  return [
    doc(ALLOYDB, "AlloyDBCluster", "db", {
      spec: {
        projectRef: { external: namespace },
        location: "europe-west1",
        networkConfig: { networkRef: { external: `projects/${namespace}/global/networks/default` } },
        continuousBackupConfig: { recoveryWindowDays: 14 },
      },
    }),
    doc(ALLOYDB, "AlloyDBInstance", "primary", {
      spec: { clusterRef, instanceTypeRef: { ...clusterRef }, machineConfig: { cpuCount: 2 } },
    }),
    doc("v1", "Secret", "db-login", { stringData: { password: "Pw-db-1" } }),
    doc(ALLOYDB, "AlloyDBUser", "reports", {
      spec: {
        clusterRef,
        userType: "ALLOYDB_BUILT_IN",
        databaseRoles: ["alloydbsuperuser"],
        password: { valueFrom: { secretKeyRef: { name: "db-login", key: "password" } } },
      },
    }),
  ];
}

/** Google's project has the namespace's name. */
export function firstDocuments(namespace: string): Doc[] {
  const teamCity = inFile("teamcity", namespace)("jetbrains.com/v1beta1", "TeamCity", "ci", {
    spec: {
      image: `jetbrains/teamcity-server:${FIRST}`,
      startupPropertiesConfig: SKIP_SETUP,
      mainNode: node("ci-main"),
      dataDirVolumeClaim: claim("ci-data", "/storage"),
    },
  });
  return [...[brokers, topology, application, schedules, database].flatMap((part) => part(namespace)), teamCity];
}
