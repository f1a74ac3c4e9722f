import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const provider = new k8s.Provider("cluster", {
  context: config.require("context"),
  namespace: config.get("namespace") ?? "default",
});

// A holdfast environment, such as `organization/platform/prod`, and one of its manifests, such as `User/shop/app`.
const platform = new pulumi.StackReference(config.require("platform"));
const user = config.require("user");
const url = platform.requireOutput("outputs").apply((outputs: Partial<Record<string, { url: string }>>) => {
  if (!outputs[user]) throw new pulumi.RunError(`That stack has no ${user}, only ${Object.keys(outputs).join(", ")}.`);
  return outputs[user].url;
});

new k8s.core.v1.Secret("broker", { metadata: { name: "broker" }, stringData: { AMQP_URL: url } }, { provider });
