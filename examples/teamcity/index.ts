import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { AlloyDBCluster, AlloyDBInstance, AlloyDBUser, BackupSchedule, providerSettings, TeamCity } from "holdfast";

const config = new pulumi.Config();
const [project, password] = [config.require("project"), config.requireSecret("databasePassword")];
const provider = new k8s.Provider("cluster", {
  context: config.require("context"),
  namespace: config.get("namespace") ?? "default",
  ...providerSettings,
});

const networkConfig = { networkRef: { external: `projects/${project}/global/networks/default` } };
const cluster = new AlloyDBCluster(
  "ci",
  { spec: { projectRef: { external: project }, location: "europe-west1", networkConfig } },
  { provider },
);
const clusterRef = { external: cluster.name };
const primary = new AlloyDBInstance(
  "ci-primary",
  { spec: { clusterRef, instanceType: "PRIMARY", machineConfig: { cpuCount: 2 } } },
  { provider },
);
const user = new AlloyDBUser(
  "teamcity",
  {
    spec: {
      clusterRef,
      userType: "ALLOYDB_BUILT_IN",
      databaseRoles: ["alloydbsuperuser"],
      password: { value: password },
    },
  },
  { provider, dependsOn: primary },
);

const database = new k8s.core.v1.Secret(
  "ci-database",
  {
    metadata: { name: "ci-database" },
    stringData: {
      connectionUrl: pulumi.interpolate`jdbc:postgresql://${primary.ipAddress}:5432/postgres?sslmode=require`,
      "connectionProperties.user": user.metadata.name,
      "connectionProperties.password": password,
    },
  },
  { provider },
);

const server = new TeamCity(
  "ci",
  {
    spec: {
      image: "jetbrains/teamcity-server:2025.07.2",
      xmxPercentage: 60,
      databaseSecret: { secret: database.metadata.name },
      startupPropertiesConfig: { "teamcity.startup.maintenance": "false" },
      mainNode: {
        name: "ci-main",
        spec: {
          requests: { cpu: "1", memory: "4Gi" },
          startupProbeSettings: { periodSeconds: 5, failureThreshold: 120 },
          readinessProbeSettings: { periodSeconds: 5 },
        },
      },
      dataDirVolumeClaim: {
        name: "ci-data",
        volumeMount: { name: "data", mountPath: "/storage" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "50Gi" } } },
      },
      serviceList: [
        { name: "ci", spec: { selector: { "app.kubernetes.io/name": "ci" }, ports: [{ port: 80, targetPort: 8111 }] } },
      ],
    },
  },
  { provider },
);

new BackupSchedule(
  "ci-nightly",
  { spec: { schedule: "0 3 * * *", source: { teamCity: { name: server.metadata.name } } } },
  { provider },
);

export const { address } = server;
export const { ipAddress } = primary;
