/** What a product's newer versions have dropped or changed. */
import { expect, test } from "vitest";
import { formatFinding, formatPath } from "../../components/core/findings.ts";
import type { QueueInfo } from "../../components/kinds/rabbitmq/broker.ts";
import { guardDeprecations } from "../../components/kinds/rabbitmq/guards/deprecations.ts";
import { parseVersion } from "../../components/kinds/rabbitmq/version.ts";
import { checkManifest } from "../../components/kinds/teamcity/checks/index.ts";
import { guardSecondaries } from "../../components/kinds/teamcity/guards.ts";
import type { Observed } from "../../components/kinds/teamcity/observe.ts";
import { teamCitySchema } from "../../components/kinds/teamcity/schema/index.ts";
import { queue } from "../../components/kinds/topology/kinds/queue.ts";
import { FIRST, node, teamCity } from "../support/teamcity.ts";

const broker = {
  definitions: async () => ({ policies: [{ name: "ha", definition: { "ha-mode": "all" } }], parameters: [] }),
  queues: async () =>
    [
      { name: "shared", vhost: "/", durable: false, exclusive: false },
      { name: "private", vhost: "/", durable: false, exclusive: true },
    ] as QueueInfo[],
};

test.for([
  ["3.13.7", "4.1.3", false, /ha-mode: "ha"/],
  ["4.1.3", "4.2.5", false, /^$/],
  ["4.2.5", "4.3.4", false, /clients use "shared"\./],
  ["4.2.5", "4.3.4", true, /^$/],
] as const)("RabbitMQ from %s to %s, permitting transient queues: %s", async ([from, to, permitsTransient, said]) => {
  const findings = await guardDeprecations({ ran: [parseVersion(from)!], permitsTransient }, parseVersion(to)!, broker);
  expect(findings.map(formatFinding).join()).toMatch(said);
});

test("a Queue that 4.3 would refuse is refused by field, and only there", () => {
  const spec = queue.spec.parse({
    name: "q",
    durable: false,
    arguments: { "x-queue-mode": "lazy" },
    rabbitmqClusterReference: { name: "r" },
  });
  const refused = (version: string, permitsTransient = false) =>
    queue.checkFor!(spec, { version: parseVersion(version)!, permitsTransient }).map(({ field }) => formatPath(field));
  expect([refused("4.2.5"), refused("4.3.4"), refused("4.3.4", true)]).toEqual([
    [],
    ["spec.durable", "spec.arguments.x-queue-mode"],
    ["spec.arguments.x-queue-mode"],
  ]);
});

test("TeamCity's secondaries must be stopped for a conversion only before 2023.05", () => {
  const observed = { nodes: [{ name: "main" }, { name: "second", pod: {} }] } as unknown as Observed;
  expect(guardSecondaries(observed, { year: 2022, release: 10 }).map(formatFinding).join()).toContain(
    "second would go on writing",
  );
  expect(guardSecondaries(observed, { year: 2023, release: 5 })).toEqual([]);
});

test("a Service over TeamCity's main node and its secondaries is warned of, and never advised", () => {
  const said = (selector: object) => {
    const spec = {
      secondaryNodes: [node("second")],
      serviceList: [{ name: "tc", spec: { selector, ports: [{ port: 8111 }] } }],
    };
    const annotations = { "teamcity.jetbrains.com/update-policy": "zero-downtime" };
    return checkManifest(teamCitySchema.parse(teamCity(FIRST, spec, annotations)))
      .map(formatFinding)
      .join("\n");
  };
  expect(said({ "app.kubernetes.io/name": "tc" })).toContain("reach read-only nodes at random");
  expect(said({ "teamcity.jetbrains.com/role": "main" })).not.toContain("serviceList");
});
