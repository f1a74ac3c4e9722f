/** Programs under Pulumi's mocks, as their users would test them: no cluster, and no kubeconfig. */
import * as pulumi from "@pulumi/pulumi";
import { beforeAll, expect, test, vi } from "vitest";
import * as holdfast from "../../components/index.ts";
import { KINDS } from "../../components/kinds/index.ts";

const registered: pulumi.runtime.MockResourceArgs[] = [];
const valueOf = <T>(output: pulumi.Output<T>) => new Promise<T>((resolve) => output.apply(resolve));
const inputsOf = (name: RegExp) =>
  vi.waitFor(() => registered.find((each) => name.test(`${each.type} ${each.name}`))!.inputs as unknown, 20_000);

beforeAll(async () => {
  vi.stubEnv("KUBECONFIG", "/no/such/file");
  await pulumi.runtime.setMocks(
    {
      newResource(args) {
        registered.push(args);
        const address = args.type === "gcp:alloydb/instance:Instance" && { ipAddress: "10.0.0.5" };
        return { id: args.name, state: { ...(args.inputs as object), ...address } };
      },
      call: ({ inputs }) => inputs as object,
    },
    "example",
  );
  pulumi.runtime.setAllConfig({
    "example:context": "nowhere",
    "example:namespace": "shop",
    "example:project": "my-project",
    "example:databasePassword": "a-long-Pw-1234",
  });
});

test("the broker example gives its application a secret URL", async () => {
  const { host, url } = await import("../../examples/broker/index.ts");
  expect([await valueOf(host), await pulumi.isSecret(host)]).toEqual(["events.shop.svc", false]);
  expect(await valueOf(url)).toMatch(/^amqp:\/\/shop-\w{8}:%3Crandom%3E@events\.shop\.svc:5672$/);
  expect(await pulumi.isSecret(url)).toBe(true);
  expect(JSON.stringify(await inputsOf(/Secret shop$/))).toContain(await valueOf(url));
  expect(JSON.stringify(await inputsOf(/StatefulSet events#/))).toContain("5Gi");
});

test("the TeamCity example is given the address that the mock gives its database", async () => {
  const { address, ipAddress } = await import("../../examples/teamcity/index.ts");
  expect([await valueOf(address), await valueOf(ipAddress)]).toEqual(["http://ci.shop.svc:80", "10.0.0.5"]);
  expect(JSON.stringify(await inputsOf(/Secret ci-database$/))).toContain("//10.0.0.5:5432/");
  await inputsOf(/CronJob ci-nightly#/);
});

test("every other component can be constructed, and lists its children", async () => {
  const rabbitmqClusterReference = { name: "events" };
  const spec = { name: "x", rabbitmqClusterReference };
  const [schedule, template] = ["0 3 * * *", { apiVersion: "v1", kind: "ConfigMap" }];
  const components = [
    new holdfast.Vhost("vhost", { spec }),
    new holdfast.Exchange("exchange", { spec }),
    new holdfast.Policy("policy", { spec: { ...spec, pattern: "^x$", definition: { "max-length": 5 } } }),
    new holdfast.Binding("binding", {
      spec: { source: "x", destination: "orders", destinationType: "queue", rabbitmqClusterReference },
    }),
    new holdfast.OperatorPolicy("cap", { spec: { ...spec, pattern: "^x$", definition: { "max-length": 5 } } }),
    new holdfast.TopicPermission("keys", {
      spec: { vhost: "/", user: "x", permissions: { exchange: "x" }, rabbitmqClusterReference },
    }),
    new holdfast.Shovel("shovel", { spec: { ...spec, uriSecret: { name: "x" }, srcQueue: "a" } }),
    new holdfast.Federation("upstream", { spec: { ...spec, uriSecret: { name: "x" } } }),
    new holdfast.SuperStream("x", { spec }),
    new holdfast.SchemaReplication("standby", { spec: { upstreamSecret: { name: "x" }, rabbitmqClusterReference } }),
    new holdfast.CronAnything("anything", { spec: { schedule, template } }),
    new holdfast.ElCarroBackupSchedule("oracle", {
      spec: { schedule, backupSpec: { instance: "db", type: "Snapshot" } },
    }),
  ];
  const nodes = await Promise.all(components.map((each) => valueOf(each.nodes)));
  expect(Object.keys(nodes.at(-1)!)).toContain("CronJob/oracle-cron");
  const types = new Set(registered.map(({ type }) => type));
  expect(KINDS.map(({ type }) => type).filter((type) => !types.has(type))).toEqual([]);
});
