import { beforeAll, describe, expect, test } from "vitest";
import { isRefusal } from "../../components/core/findings.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { newCookie, newPassword, newUsername } from "../../components/kinds/rabbitmq/credentials.ts";
import { rabbitmqFormat } from "../../components/kinds/rabbitmq/format.ts";
import { configuredUser, renderCluster } from "../../components/kinds/rabbitmq/render/index.ts";
import type { RabbitmqManifest } from "../../components/kinds/rabbitmq/schema/index.ts";
import { DEFAULT_IMAGE } from "../../components/kinds/rabbitmq/version.ts";
import { readManifests } from "../../components/manifests/read.ts";
import { dryRun, ensureNamespaces, notKept } from "./api-server.ts";
import { type Case, readCases } from "./cases.ts";
import { listedAsShown, withDifferences } from "./differences.ts";
import { normalise } from "./normalise.ts";
import { rabbitmqEdits } from "./rabbitmq-edits.ts";

const cases = readCases("rabbitmq");
const accepted = cases.filter(({ expected }) => expected);
const listed = listedAsShown("RabbitmqCluster");
const wantedOf = ({ expected = [] }: Case) => withDifferences(expected, listed, rabbitmqEdits);

async function manifestOf({ input, namespace }: Case): Promise<RabbitmqManifest> {
  const { manifests, problems } = await readManifests([input], [rabbitmqFormat]);
  expect(problems.filter(isRefusal)).toEqual([]);
  expect(manifests).toHaveLength(1);
  const manifest = manifests[0]?.manifest as RabbitmqManifest;
  return { ...manifest, metadata: { ...manifest.metadata, namespace } };
}

function install(manifest: RabbitmqManifest): KubeObject[] {
  const user = { username: newUsername(), password: newPassword(), ...configuredUser(manifest) };
  return Object.values(renderCluster(manifest, { image: DEFAULT_IMAGE, cookie: newCookie(), user }));
}

test("every case is there", () => {
  expect(cases).toHaveLength(28);
});

test("the documented differences are exactly those that the cases show", () => {
  const shown = new Set(accepted.flatMap((each) => wantedOf(each).shown));
  expect([...shown].sort()).toEqual(listed.toSorted());
  expect(Object.keys(rabbitmqEdits).sort()).toEqual(listed.toSorted());
});

test.for(cases.filter(({ refused }) => refused))("$name is refused", async ({ input, refused }) => {
  const { manifests, problems } = await readManifests([input], [rabbitmqFormat]);
  const [, apiVersion = "the reason"] = /no matches for kind "\w+" in version "(.+)"/.exec(refused ?? "") ?? [];
  expect(manifests).toEqual([]);
  expect(problems.filter(isRefusal)).toMatchObject([
    { field: ["apiVersion"], message: expect.stringContaining(apiVersion) },
  ]);
});

describe("through an API server", () => {
  const namespace = "rabbitmq-empty-values";
  beforeAll(() => ensureNamespaces([namespace, ...accepted.map((each) => each.namespace)]));

  test.for(accepted)("$name gives the operator's objects", async (each) => {
    const manifest = await manifestOf(each);
    const sent = install(manifest);
    const stored = await dryRun(sent);
    expect(normalise(stored)).toEqual(wantedOf(each).objects);
    expect(notKept(sent, stored)).toEqual([]);
    // What `holdfast render` prints is the same objects, with placeholders for the credentials.
    expect(normalise(rabbitmqFormat.render(manifest))).toEqual(normalise(sent));
  });

  test("empty and zero values in a manifest leave nothing that the server drops or rewrites", async () => {
    const sidecar = {
      name: "sidecar",
      image: "busybox:1",
      args: [],
      tty: false,
      workingDir: "",
      imagePullPolicy: "",
      env: [{ name: "EMPTY", value: "" }],
      ports: [{ containerPort: 80, hostPort: 0, name: "" }],
      resources: { limits: {}, requests: { cpu: 0.25, memory: "0.5Gi" } },
      volumeMounts: [{ name: "persistence", mountPath: "/data", readOnly: false, subPath: "" }],
      livenessProbe: { tcpSocket: { port: 80 }, initialDelaySeconds: 0 },
    };
    const pod = { containers: [sidecar], nodeSelector: {}, hostNetwork: false, hostAliases: [] };
    const manifest = rabbitmqFormat.schema.parse({
      apiVersion: rabbitmqFormat.apiVersion,
      kind: rabbitmqFormat.kind,
      metadata: { name: "r".repeat(45), namespace, annotations: { "holdfast.dev/disruption-budget": "true" } },
      spec: {
        image: "rabbitmq:4.0.9",
        imagePullSecrets: [],
        resources: {},
        persistence: { storage: "1.5Gi", storageClassName: "" },
        tolerations: [{ key: "", operator: "Exists", value: "" }],
        affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [] } },
        service: { annotations: {}, labels: { empty: "" } },
        override: {
          statefulSet: { spec: { minReadySeconds: 0, template: { metadata: { annotations: {} }, spec: pod } } },
          service: { spec: { publishNotReadyAddresses: false, ports: [{ name: "web", port: 80, nodePort: 0 }] } },
        },
      },
    });
    const sent = install(manifest);
    expect(notKept(sent, await dryRun(sent))).toEqual([]);
  });
});
