import type { V1PersistentVolumeClaim, V1StatefulSet } from "@kubernetes/client-node";
import { beforeAll, describe, expect, test } from "vitest";
import { isRefusal } from "../../components/core/findings.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { teamCityFormat } from "../../components/kinds/teamcity/format.ts";
import type { TeamCityManifest } from "../../components/kinds/teamcity/schema/index.ts";
import { readManifests } from "../../components/manifests/read.ts";
import { dryRun, ensureNamespaces, notKept } from "./api-server.ts";
import { type Case, readCases } from "./cases.ts";
import { type Edit, listedAsShown, withDifferences } from "./differences.ts";
import { normalise } from "./normalise.ts";

const edits: Record<string, Edit> = {
  "root-url-services"(objects) {
    const nodes = objects.filter(({ kind }) => kind === "StatefulSet");
    for (const { metadata } of nodes.length > 1 ? nodes : []) {
      const { "teamcity.jetbrains.com/role": _role, ...ofNode } = metadata.labels ?? {};
      const { "teamcity.jetbrains.com/node-name": _name, ...labels } = ofNode;
      // The manifest's own labels can change, so the selector leaves them out.
      const selector = Object.fromEntries(
        Object.entries(ofNode).filter(([key]) => /\/(name|component|part-of|node-name)$/.test(key)),
      );
      const defaults = {
        internalTrafficPolicy: "Cluster",
        ipFamilies: ["IPv4"],
        ipFamilyPolicy: "SingleStack",
        sessionAffinity: "None",
        type: "ClusterIP",
      };
      const ports = [{ name: "http", port: 80, protocol: "TCP", targetPort: 8111 }];
      objects.push({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: `${metadata.name}-0`, namespace: metadata.namespace, labels },
        spec: { ...defaults, ports, publishNotReadyAddresses: true, selector },
      });
    }
  },
};

const cases = readCases("teamcity");
const accepted = cases.filter(({ expected }) => expected);
const listed = listedAsShown("TeamCity");
const wantedOf = ({ expected = [] }: Case) => withDifferences(expected, listed, edits);

async function render({ input, namespace }: Case): Promise<KubeObject[]> {
  const { manifests, problems } = await readManifests([input], [teamCityFormat]);
  expect(problems.filter(isRefusal)).toEqual([]);
  const manifest = manifests.find(({ format }) => format)?.manifest as TeamCityManifest;
  return teamCityFormat.render({ ...manifest, metadata: { ...manifest.metadata, namespace } });
}

/** The operator ran on a cluster with no default StorageClass. The sandbox has one, and names it in each claim. */
function withoutDefaultClass(stored: KubeObject[]): KubeObject[] {
  for (const { spec } of stored as V1PersistentVolumeClaim[])
    if (spec?.storageClassName === "standard") delete spec.storageClassName;
  return stored;
}

test("every case is there, and the documented differences are exactly those that they show", () => {
  expect(cases).toHaveLength(15);
  expect([...new Set(accepted.flatMap((each) => wantedOf(each).shown))]).toEqual(listed);
  expect(Object.keys(edits)).toEqual(listed);
});

describe("through an API server", () => {
  beforeAll(() => ensureNamespaces(cases.map(({ namespace }) => namespace)));

  test.for(accepted)("$name gives the operator's objects", async (each) => {
    const sent = await render(each);
    const stored = await dryRun(sent);
    expect(notKept(sent, stored)).toEqual([]);
    expect(normalise(withoutDefaultClass(stored))).toEqual(normalise(wantedOf(each).objects));
  });

  test.for(cases.filter(({ refused }) => refused))(
    "$name, refused for its map of variables, is accepted",
    async (each) => {
      const { spec } = (await dryRun(await render(each))).find(({ kind }) => kind === "StatefulSet") as V1StatefulSet;
      expect(spec?.serviceName).toBe("tc-sample-recreate-svc");
      expect(spec?.template.spec?.containers[0]?.env?.at(-1)).toEqual({
        name: "AWS_DEFAULT_REGION",
        value: "eu-west-1",
      });
    },
  );
});
