/** The class of a change to a plain object. */
import type { EngineEvent } from "@pulumi/pulumi/automation/index.js";
import { describe, expect, test } from "vitest";
import { changeOf } from "../../automation/plan/changes.ts";
import { type Operation, opsOf, type ResourceOp } from "../../automation/pulumi/events.ts";
import type { Cluster } from "../../components/core/cluster.ts";
import { differences } from "../../components/core/compare.ts";
import { formatPath } from "../../components/core/findings.ts";
import { checkKeep, keptBy } from "../../components/core/keep.ts";
import type { Live } from "../../components/core/objects.ts";
import { lossOfDeletingLive } from "../../components/kubernetes/objects/use.ts";

const RBAC = "rbac.authorization.k8s.io/v1";

function step(token: string, operation: Operation, more: Partial<ResourceOp> = {}): ResourceOp {
  const type = `kubernetes:${token}`;
  const urn = `urn:pulumi:dev::p::holdfast:index:Environment$${type}::local/Kind/ns/x`;
  return { urn, type, operation, paths: [], refreshedPaths: [], ...more };
}

/** `applied` is what state has, if the live object has drifted from it. */
function edited(token: string, before: Record<string, unknown>, after: Record<string, unknown>, applied = before) {
  const paths = differences(before, after).map(({ path }) => formatPath(path));
  const stored = { urn: "", type: "", retainOnDelete: false, inputs: applied };
  return changeOf(step(token, "update", { before, after, paths }), { stored })!;
}

describe("deleting", () => {
  test.each([
    ["apps/v1:Deployment", "disruptive"],
    ["autoscaling/v2:HorizontalPodAutoscaler", "safe"],
    ["core/v1:Service", "destructive"],
    ["networking.k8s.io/v1:NetworkPolicy", "destructive"],
    ["policy/v1:PodDisruptionBudget", "destructive"],
    ["core/v1:ResourceQuota", "destructive"],
    ["batch/v1:CronJob", "destructive"],
    [`${RBAC}:RoleBinding`, "destructive"],
    ["postgres.example.com/v1:Role", "destructive"],
    ["example.com/v1:Deployment", "destructive"],
    ["constructor/v1:Deployment", "destructive"],
  ])("%s is %s, as is replacing it", (token, impact) => {
    expect([changeOf(step(token, "delete"), {}), changeOf(step(token, "replace"), {})]).toMatchObject([
      { impact },
      { impact },
    ]);
  });

  const live = (apiVersion: string, kind: string, more: object = {}) =>
    ({ apiVersion, kind, metadata: { name: "x", namespace: "ns" }, ...more }) as Live;
  const confirm = { metadata: { name: "x", annotations: { "argocd.argoproj.io/sync-options": "Prune=confirm" } } };

  test.for([
    ["a Role that nothing grants", live(RBAC, "Role"), [{ roleRef: { kind: "Role", name: "other" } }], "safe"],
    ["a Role that is granted", live(RBAC, "Role"), [{ roleRef: { kind: "Role", name: "x" } }], "destructive"],
    ["an unused ServiceAccount", live("v1", "ServiceAccount"), [{ spec: { serviceAccountName: "y" } }], "safe"],
    ["one with pods", live("v1", "ServiceAccount"), [{ spec: { serviceAccountName: "x" } }], "destructive"],
    [
      "a finished Job",
      live("batch/v1", "Job", { status: { conditions: [{ type: "Complete", status: "True" }] } }),
      [],
      "safe",
    ],
    ["a running Job", live("batch/v1", "Job"), [], "destructive"],
    ["what Argo CD would ask about", live("apps/v1", "Deployment", confirm), [], "destructive"],
  ] as const)("%s", async ([, object, listed, impact]) => {
    const cluster = { list: async () => listed } as unknown as Cluster;
    expect((await lossOfDeletingLive(object, cluster)).impact).toBe(impact);
  });
});

describe("editing", () => {
  const spec = (value: object) => ({ spec: value });
  const retention = (whenScaled: string, replicas = 3) =>
    spec({ replicas, persistentVolumeClaimRetentionPolicy: { whenScaled } });
  const labels = (value: object) => ({ metadata: { labels: value } });
  const rules = (...verbs: string[]) => ({ rules: [{ verbs }] });
  const [DEPLOYMENT, SET, POLICY] = ["apps/v1:Deployment", "apps/v1:StatefulSet", "networking.k8s.io/v1:NetworkPolicy"];

  test.each([
    ["giving up a load balancer", "core/v1:Service", spec({ type: "LoadBalancer" }), spec({}), "destructive"],
    ["getting one", "core/v1:Service", spec({ type: "NodePort" }), spec({ type: "LoadBalancer" }), "safe"],
    ["fewer replicas", DEPLOYMENT, spec({ replicas: 3 }), spec({ replicas: 2 }), "disruptive"],
    ["more replicas", DEPLOYMENT, spec({ replicas: 2 }), spec({ replicas: 3 }), "safe"],
    ["no replicas, where there were 3", DEPLOYMENT, spec({ replicas: 3 }), spec({}), "destructive"],
    ["no replicas, where there was 1", DEPLOYMENT, spec({ replicas: 1 }), spec({}), "safe"],
    ["fewer pods, whose claims stay", SET, retention("Retain"), retention("Retain", 0), "disruptive"],
    ["fewer pods, whose claims go", SET, retention("Delete"), retention("Delete", 0), "destructive"],
    ["letting claims go", SET, retention("Retain"), retention("Delete"), "destructive"],
    ["a config change", "core/v1:ConfigMap", { data: { a: "1", b: "2" } }, { data: { a: "2" } }, "safe"],
    ["a new password", "core/v1:Secret", { data: { a: "1" } }, { data: { a: "2" } }, "safe"],
    ["a Secret without a key", "core/v1:Secret", { data: { a: "1" } }, { data: {} }, "destructive"],
    ["a NetworkPolicy's rules", POLICY, spec({ ingress: [] }), spec({ ingress: [{}] }), "destructive"],
    ["a NetworkPolicy's label", POLICY, labels({}), labels({ a: "b" }), "safe"],
    ["more rights", `${RBAC}:Role`, rules("get"), rules("get", "list"), "safe"],
    ["fewer rights", `${RBAC}:Role`, rules("get", "list"), rules("get"), "destructive"],
    ["a suspended CronJob", "batch/v1:CronJob", spec({}), spec({ suspend: true }), "destructive"],
    [
      "pod security",
      "core/v1:Namespace",
      labels({ "pod-security.kubernetes.io/enforce": "restricted" }),
      labels({}),
      "destructive",
    ],
    ["another's kind", "example.com/v1:Database", spec({ size: 2 }), spec({ size: 1 }), "destructive"],
    ["its label", "example.com/v1:Database", labels({}), labels({ a: "b" }), "safe"],
  ])("%s", (_what, token, before, after, impact) => {
    expect(edited(token, before, after).impact).toBe(impact);
  });

  test("a Secret's removed key is seen behind its mask", () => {
    const masked = { inputs: { data: { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270" } } };
    const { urn, type } = step("core/v1:Secret", "update");
    const detailedDiff = { "data.old": { diffKind: "delete" }, "data.new": { diffKind: "add" } };
    const metadata = { op: "update", urn, type, old: masked, new: masked, detailedDiff };
    const [found] = opsOf([{ resourcePreEvent: { metadata } } as unknown as EngineEvent]);
    expect(changeOf(found!, {})).toMatchObject({
      impact: "destructive",
      fields: [{ to: "[secret]" }, { path: "data.old", to: undefined }],
    });
  });

  test("says what is at stake", () => {
    expect(edited(SET, retention("Delete"), retention("Delete", 1)).stake).toContain("the claims of 2 of 3 pods");
  });

  test("putting a guard back is safe, unless the manifest was edited there too", () => {
    const [applied, drifted] = [spec({ podSelector: "a" }), spec({ podSelector: "b" })];
    expect(edited(POLICY, drifted, applied, applied).impact).toBe("safe");
    expect(edited(POLICY, drifted, spec({ podSelector: "c" }), applied).impact).toBe("destructive");
  });
});

describe("another tool's wish to keep something", () => {
  const manifest = (annotations: Record<string, string>, labels = {}) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "x", annotations, labels },
  });

  test.each([
    [manifest({ "helm.sh/resource-policy": "keep" }), true],
    [manifest({ "argocd.argoproj.io/sync-options": "ServerSideApply=true, Prune=false" }), true],
    [manifest({ "argocd.argoproj.io/sync-options": "Delete=false" }), true],
    [manifest({ "argocd.argoproj.io/sync-options": "PruneLast=false,Validate=false" }), false],
    [manifest({ "kustomize.toolkit.fluxcd.io/prune": "Disabled" }), true],
    [manifest({}, { "kustomize.toolkit.fluxcd.io/prune": "disabled" }), true],
    [manifest({ "kustomize.toolkit.fluxcd.io/prune": "enabled" }), false],
  ])("%j: %s", (object, isKept) => {
    expect(keptBy(object) !== undefined).toBe(isKept);
  });

  test("is refused beside delete-data", () => {
    expect(checkKeep(manifest({ "helm.sh/resource-policy": "keep", "holdfast.dev/delete-data": "x" }))).toHaveLength(1);
  });
});
