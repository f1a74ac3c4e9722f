import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { Permission, providerSettings, Queue, RabbitmqCluster, User } from "holdfast";

const config = new pulumi.Config();
const provider = new k8s.Provider("cluster", {
  context: config.require("context"),
  namespace: config.get("namespace") ?? "default",
  ...providerSettings,
});

const broker = new RabbitmqCluster(
  "events",
  { spec: { image: "rabbitmq:4.2.5-management", delayStartSeconds: 0, persistence: { storage: "5Gi" } } },
  { provider },
);

// Each of these waits for the broker, since it uses one of its outputs.
const rabbitmqClusterReference = { name: broker.metadata.name };
const queue = new Queue("orders", { spec: { name: "orders", type: "quorum", rabbitmqClusterReference } }, { provider });
const user = new User("shop", { spec: { rabbitmqClusterReference } }, { provider });
const permissions = { write: "^amq\\.default$", read: "^orders$" };
const permission = new Permission(
  "shop-orders",
  { spec: { vhost: "/", user: user.username, permissions, rabbitmqClusterReference } },
  { provider },
);

const login = new k8s.core.v1.Secret(
  "shop",
  { metadata: { name: "shop" }, stringData: { AMQP_URL: user.url } },
  { provider },
);
const labels = { app: "shop" };
const container = {
  name: "shop",
  image: "node:24-alpine",
  command: ["node", "-e", "console.log(`Using ${new URL(process.env.AMQP_URL).host}`); setInterval(() => {}, 1e6)"],
  envFrom: [{ secretRef: { name: login.metadata.name } }],
};
new k8s.apps.v1.Deployment(
  "shop",
  {
    metadata: { name: "shop" },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container], terminationGracePeriodSeconds: 1 } },
    },
  },
  { provider, dependsOn: [queue, permission] },
);

export const { host } = broker;
export const { url } = user;
