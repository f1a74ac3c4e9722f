import type { V1Pod } from "@kubernetes/client-node";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { differences } from "../../components/core/compare.ts";
import { formatFinding, formatPath } from "../../components/core/findings.ts";
import type { Context } from "../../components/core/kind.ts";
import { secretPathsOf } from "../../components/core/sensitive.ts";
import { checkManifest } from "../../components/kinds/teamcity/checks/index.ts";
import { dataVersionOf, guardDowngrade, guardIdentity } from "../../components/kinds/teamcity/guards.ts";
import { healthOf } from "../../components/kinds/teamcity/health.ts";
import { serverNamesOf } from "../../components/kinds/teamcity/names.ts";
import type { Observed } from "../../components/kinds/teamcity/observe.ts";
import { heapOf } from "../../components/kinds/teamcity/render/heap.ts";
import { renderReplica, renderTeamCity, serverOf } from "../../components/kinds/teamcity/render/index.ts";
import { literalValuesOf, withoutRepeats } from "../../components/kinds/teamcity/render/variables.ts";
import { teamCitySchema } from "../../components/kinds/teamcity/schema/index.ts";
import type { Stance } from "../../components/kinds/teamcity/server.ts";
import { assessBackup } from "../../components/kinds/teamcity/steps/backup.ts";
import { compareMajor, formatVersion, versionOf } from "../../components/kinds/teamcity/version.ts";
import { describeChange } from "../../components/kubernetes/workloads/kept-template.ts";
import type { Pod } from "../../components/kubernetes/workloads/pods.ts";
import type { StatefulSet } from "../../components/kubernetes/workloads/statefulsets.ts";
import { BUGFIX, claim, FIRST, MAJOR, node, teamCity, zeroDowntime } from "../support/teamcity.ts";

const manifestOf = (spec: object = {}, annotations?: Record<string, string>, version: string = FIRST) =>
  teamCitySchema.parse(teamCity(version, spec, annotations));
const mainOf = (...given: Parameters<typeof manifestOf>) => renderTeamCity(manifestOf(...given)).nodes[0]!;
const variablesOf = (set: ReturnType<typeof mainOf>) => literalValuesOf(serverOf(set)!.env!);
const version = (tag: string) => versionOf(`teamcity:${tag}`)!;

test("an adopted template's differences show no secret, though only a variable's name gives it away", () => {
  const withEnv = (env: object, initContainers: object[] = []) =>
    mainOf({ mainNode: node("main", { env, initContainers }) });
  const fetcher = { name: "fetch", image: "curl", args: ["https://me:hidden-3@example.com"] };
  const helper = { name: "helper", image: "curl", env: [{ name: "API_KEY", value: "hidden-4" }] };
  const live = withEnv({ A_PASSWORD: "hidden-1", COLOUR: "red" }, [{ name: "first", image: "curl" }]);
  const desired = withEnv({ A_PASSWORD: "hidden-2", COLOUR: "blue", Z_TOKEN: "hidden-5" }, [fetcher, helper]);
  const text = differences(live.spec.template, desired.spec.template)
    .map((change) => describeChange(change, live, desired))
    .join("\n");
  expect(text).not.toContain("hidden");
  expect(text).toContain("env[6].value: [secret] → [secret]");
  expect(text).toContain('env[7].value: "red" → "blue"');
  expect(text).toContain("initContainers[1]: unset → [secret]");
});

test.for<[number, string, string]>([
  [95, "1512Mi", "1506174566"],
  [95, "1000Mi", "996147200"],
  [95, "2500Mi", "2490368k"],
  [95, "2G", "1900M"],
  [50, "4G", "2G"],
  [57, "2500Mi", "1494220799"],
])("%i%% of %s is the operator's heap, %s", ([percentage, request, text]) => {
  expect(heapOf(percentage, request).text).toBe(text);
});

describe("versions", () => {
  test.for([
    ["jetbrains/teamcity-server:2025.07.1", "2025.07.1"],
    ["registry:5000/teamcity:2026.1-linux", "2026.1"],
    ["registry:2025/teamcity", undefined],
    ["jetbrains/teamcity-server:latest", undefined],
  ])("%s holds %s", ([image, wanted]) => {
    const found = versionOf(image!);
    expect(found && formatVersion(found)).toBe(wanted);
  });

  test("compare by number, and a bugfix is no major change", () => {
    expect(compareMajor(version("2026.10"), version("2026.9.3"))).toBe(1);
    expect(compareMajor(version(FIRST), version(BUGFIX))).toBe(0);
  });
});

describe("rendering", () => {
  test("both forms of env give the same pod, in whatever order the map is", () => {
    const list = [
      { name: "A", value: "1" },
      { name: "B", value: "2" },
    ];
    expect(mainOf({ mainNode: node("main", { env: { B: "2", A: "1" } }) })).toEqual(
      mainOf({ mainNode: node("main", { env: list }) }),
    );
  });

  test("a volume is named after its mount, and no field of the mount or the claim is dropped", () => {
    const dataSource = { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "s" };
    const volumeMount = { name: "disk", mountPath: "/storage", subPath: "tc" };
    const dataDirVolumeClaim = { ...claim("data", "", { volumeName: "pv", dataSource }), volumeMount };
    const { claims, nodes } = renderTeamCity(manifestOf({ dataDirVolumeClaim, imagePullSecrets: [{ name: "pull" }] }));
    expect(claims[0]?.spec).toMatchObject({ volumeName: "pv", dataSource });
    expect(nodes[0]?.spec.template.spec).toMatchObject({
      imagePullSecrets: [{ name: "pull" }],
      volumes: [{ name: "disk", persistentVolumeClaim: { claimName: "data" } }],
      containers: [{ volumeMounts: [volumeMount] }],
    });
  });

  test("a live selector stays, and still selects the pod", () => {
    const frozen = { ...mainOf().spec.selector.matchLabels, team: "old" };
    const { spec } = renderTeamCity(manifestOf(), { main: frozen }).nodes[0]!;
    expect(spec.selector.matchLabels).toEqual(frozen);
    expect(spec.template.metadata?.labels).toMatchObject(frozen);
  });

  test("strict readiness leaves the probes that kill alone", () => {
    const { readinessProbe, livenessProbe, startupProbe } = serverOf(mainOf({}, zeroDowntime()))!;
    expect([readinessProbe, livenessProbe, startupProbe].map((probe) => probe?.httpGet?.path)).toEqual([
      "/healthCheck/ready",
      "/healthCheck/healthy",
      "/healthCheck/healthy",
    ]);
  });

  test("a startup property that holds a token makes its variable secret", () => {
    const plain = { mainNode: node("main", { env: {} }) };
    expect(secretPathsOf(mainOf(plain))).toEqual([]);
    expect(
      secretPathsOf(mainOf({ ...plain, startupPropertiesConfig: { "teamcity.superUser.token": "t" } })),
    ).toHaveLength(1);
  });

  test("removing repeated variables leaves every value as the kubelet would make it", () => {
    const name = fc.constantFrom("A", "B", "C");
    const value = fc.array(fc.constantFrom("x", "y", "$(A)", "$(B)", "$$(A)")).map((parts) => parts.join(" "));
    const property = fc.property(fc.array(fc.record({ name, value })), (env) => {
      const once = withoutRepeats(env);
      expect(new Set(once.map((each) => each.name)).size).toBe(once.length);
      expect(Object.fromEntries(literalValuesOf(once))).toMatchObject(Object.fromEntries(literalValuesOf(env)));
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  test("the replica has the live image, the main node's variables, its own id and no duties", () => {
    const responsibilities = ["MAIN_NODE", "CAN_PROCESS_USER_DATA_MODIFICATION_REQUESTS"];
    const env = { REGION: "eu", TEAMCITY_SERVER_OPTS: "-Dteamcity.server.nodeId=main -Dmine=1" };
    const spec = { mainNode: node("main", { env, responsibilities }) };
    const replica = renderReplica(manifestOf(spec, {}, MAJOR), mainOf(spec));
    expect(serverOf(replica)?.image).toContain(FIRST);
    expect(Object.fromEntries(variablesOf(replica))).toMatchObject({
      REGION: "eu",
      TEAMCITY_SERVER_OPTS: "-Dmine=1 -Dteamcity.server.nodeId=main-update-replica",
    });
  });
});

describe("offline checks", () => {
  const MAIN = "spec.mainNode.spec";
  const main = (spec: object) => ({ mainNode: node("main", spec) });
  const once = { dataDirVolumeClaim: claim("data", "/storage", { accessModes: ["ReadWriteOnce"] }) };

  test("a plain manifest has no findings", () => {
    expect(checkManifest(manifestOf({}, zeroDowntime()))).toEqual([]);
  });

  test.for<[string, string, object, Record<string, string>?]>([
    ["refusal", `${MAIN}.requests.memory`, main({ requests: { cpu: 1 } })],
    ["refusal", `${MAIN}.responsibilities`, main({ responsibilities: ["MAIN_NODE"] })],
    ["refusal", "spec.secondaryNodes[0].name", { secondaryNodes: [node("main")], serviceList: [] }],
    ["warning", "spec.serviceList[0].spec.selector", { secondaryNodes: [node("second")] }],
    [
      "refusal",
      "spec.dataDirVolumeClaim.spec.resources.requests.storage",
      { dataDirVolumeClaim: claim("data", "/storage", { resources: {} }) },
    ],
    [
      "refusal",
      "spec.persistentVolumeClaims[0].volumeMount.mountPath",
      { persistentVolumeClaims: [claim("more", "/storage")] },
    ],
    ["refusal", "spec.databaseSecret", { databaseSecret: {} }, zeroDowntime()],
    ["warning", "spec.databaseSecret", { databaseSecret: {}, secondaryNodes: [node("second")], serviceList: [] }],
    ["warning", "spec.dataDirVolumeClaim.spec.accessModes", once, zeroDowntime()],
    ["warning", "spec.serviceList", { serviceList: [] }, zeroDowntime()],
    ["warning", "spec.image", { image: "jetbrains/teamcity-server" }],
    ["warning", "spec.readinessEndpoint.path", { readinessEndpoint: { path: "/healthCheck/ready", port: 8111 } }],
    ["warning", `${MAIN}.limits.memory`, main({ limits: { memory: "1Gi" } })],
    ["warning", `${MAIN}.requests.memory`, main({ requests: { memory: "20G" } })],
    ["warning", "spec.startupPropertiesConfig.a", { startupPropertiesConfig: { a: "b c" } }],
  ])("a %s at %s", ([severity, field, spec, annotations]) => {
    const findings = checkManifest(manifestOf(spec, annotations));
    expect(findings.map((each) => [each.severity, formatPath(each.field)])).toEqual([[severity, field]]);
  });

  test("T3: TEAMCITY_SERVER_OPTS is said to hide the node id, unless it extends the generated one", () => {
    const said = (value: string) =>
      checkManifest(manifestOf(main({ env: { TEAMCITY_SERVER_OPTS: value } }))).map(formatFinding);
    expect(said("-Dx=1")).toEqual([expect.stringContaining("and with it the node id")]);
    expect(said("$(TEAMCITY_SERVER_OPTS) -Dx=1")).toEqual([]);
    const extended = mainOf(main({ env: { TEAMCITY_SERVER_OPTS: "$(TEAMCITY_SERVER_OPTS) -Dx=1" } }));
    expect(variablesOf(extended).get("TEAMCITY_SERVER_OPTS")).toMatch(/nodeId=main .* -Dx=1$/);
  });

  test.for([{ volumes: [{}] }, { xmxPercentage: 101 }, main({ nodeDataDirVolumeClaim: {} })])(
    "the schema refuses %j",
    (spec) => {
      expect(teamCitySchema.safeParse(teamCity(FIRST, spec)).success).toBe(false);
    },
  );
});

describe("a running server", () => {
  function observed(running: string, stance: Stance, served?: string, state: object = { running: {} }): Observed {
    const rendered = mainOf({}, {}, running);
    const counts = { replicas: 1, readyReplicas: 1, updatedReplicas: 1 };
    const status = { ...counts, observedGeneration: 1, currentRevision: "a", updateRevision: "a" };
    const set = { ...rendered, metadata: { ...rendered.metadata, generation: 1 }, status } as unknown as StatefulSet;
    const pod = {
      metadata: { name: "main-0", labels: { "controller-revision-hash": "a" } },
      spec: rendered.spec.template.spec,
      status: {
        conditions: [{ type: "Ready", status: stance === "down" ? "False" : "True" }],
        containerStatuses: [
          { name: "teamcity-server", image: running, imageID: "", ready: true, restartCount: 0, state },
        ],
      },
    } satisfies V1Pod as unknown as Pod;
    const checkpoint = { served: served && `jetbrains/teamcity-server:${served}` };
    return {
      serverNames: serverNamesOf(manifestOf()),
      nodes: [{ name: "main", set, pod, stance }],
      mains: [set],
      replica: { name: "" },
      checkpoint,
    };
  }
  const UNPULLED = { waiting: { reason: "ImagePullBackOff" } };

  test.for<[string, Parameters<typeof observed>]>([
    ["Healthy", [FIRST, "serving", FIRST]],
    ["WaitingForSetup", [FIRST, "holding"]],
    ["WaitingForUpgradeConfirmation", [MAJOR, "holding", FIRST]],
    ["Progressing", [BUGFIX, "holding", FIRST]],
    ["Progressing", [MAJOR, "down", FIRST]],
    ["Unhealthy", [MAJOR, "down", FIRST, UNPULLED]],
  ])("is %s when it runs, answers and last served %j", ([state, given]) => {
    expect(healthOf(observed(...given)).state).toBe(state);
  });

  test("an image that has started may have converted the data, and one that never did has not", () => {
    expect(dataVersionOf(observed(MAJOR, "holding", FIRST))).toEqual(version(MAJOR));
    expect(dataVersionOf(observed(MAJOR, "down", FIRST, UNPULLED))).toEqual(version(FIRST));
  });

  test("an image that cannot be compared needs a backup and approval, and one that stays needs neither", async () => {
    async function assess(running: string, wanted: string, annotations?: Record<string, string>) {
      const seen = observed(running, "serving", running);
      const child = { part: "object" as const, object: mainOf({}, annotations, wanted) };
      const main = { live: seen.nodes[0], child, restarts: true, recreated: false, findings: [] };
      const context = { declared: () => ({}) } as unknown as Context;
      const { task, findings, effect } = await assessBackup(manifestOf({}, annotations, wanted), seen, main, context);
      return [findings.length, !!task.due, effect?.impact];
    }
    const token = { "holdfast.dev/backup-token": "token" };
    expect(await assess(FIRST, "latest")).toEqual([1, false, "destructive"]);
    expect(await assess(FIRST, "latest", token)).toEqual([0, true, "destructive"]);
    expect(await assess("latest", MAJOR, token)).toEqual([0, true, "destructive"]);
    expect(await assess(FIRST, "latest", { "holdfast.dev/have-backup": "jetbrains/teamcity-server:latest" })).toEqual([
      0,
      false,
      "destructive",
    ]);
    expect(await assess("latest", "latest")).toEqual([0, false, undefined]);
    expect(await assess(FIRST, BUGFIX)).toEqual([0, false, undefined]);
  });

  test("only the version that is named may go back across a major one", () => {
    const refusals = (from: string, allowed = "") =>
      guardDowngrade(manifestOf({}, { "holdfast.dev/allow-version": allowed }), version(from), version(FIRST)).length;
    expect([refusals(BUGFIX), refusals(MAJOR), refusals(MAJOR, BUGFIX), refusals(MAJOR, FIRST)]).toEqual([0, 1, 1, 0]);
  });

  test("its main node and data claim keep their names", () => {
    const { serverNames, mains } = observed(FIRST, "serving");
    expect(guardIdentity({ serverNames, mains })).toEqual([]);
    expect(
      guardIdentity({ serverNames: { ...serverNames, main: "a", dataClaim: "b" }, mains }).map(({ field }) =>
        formatPath(field),
      ),
    ).toEqual(["spec.mainNode.name", "spec.dataDirVolumeClaim.name"]);
  });
});
