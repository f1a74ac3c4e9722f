import { describe, expect, test } from "vitest";
import { formatFinding, formatPath } from "../../components/core/findings.ts";
import { checkManifest } from "../../components/kinds/rabbitmq/checks/index.ts";
import { rabbitmqClusterSchema, type RabbitmqSpecInput } from "../../components/kinds/rabbitmq/schema/index.ts";
import { documentOf, manifestOf, render, withPod } from "./rabbitmq-fixtures.ts";

const SET = "spec.override.statefulSet.spec";
const POD = `${SET}.template.spec`;

describe("the schema", () => {
  function refusedFields(spec: unknown, name = "r"): string[] {
    const issues = rabbitmqClusterSchema.safeParse(documentOf(spec, { name })).error?.issues ?? [];
    return issues.flatMap((issue) => {
      const path = issue.path as string[];
      return issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => formatPath([...path, key]))
        : formatPath(path);
    });
  }

  test("no spec, a null one and an exported one's empty values all mean the defaults", () => {
    const exported = {
      image: "",
      tls: {},
      override: {},
      rabbitmq: {},
      secretBackend: { externalSecret: { name: "" } },
    };
    expect(rabbitmqClusterSchema.parse(documentOf(undefined))).toEqual(manifestOf());
    expect(rabbitmqClusterSchema.parse(documentOf(null))).toEqual(manifestOf());
    expect(render(exported)).toEqual(render());
    expect(manifestOf().spec.image).toBeUndefined();
  });

  test("resources are defaulted whole, and a fraction may be a number", () => {
    expect(manifestOf({ resources: { requests: { cpu: 0.5 } } }).spec.resources).toEqual({ requests: { cpu: "500m" } });
  });

  test.for<[unknown, string]>([
    [{ replica: 3 }, "spec.replica"],
    [{ replicas: -1 }, "spec.replicas"],
    [{ service: { type: "ExternalName" } }, "spec.service.type"],
    [{ persistence: { storage: "10GB" } }, "spec.persistence.storage"],
    [{ persistence: { storage: "-1Gi" } }, "spec.persistence.storage"],
    [{ rabbitmq: { additionalPlugins: ["a; b"] } }, "spec.rabbitmq.additionalPlugins[0]"],
    [{ rabbitmq: { envConfig: "A=$(id)" } }, "spec.rabbitmq.envConfig"],
    [{ rabbitmq: { envConfig: "A=`id`" } }, "spec.rabbitmq.envConfig"],
    [{ rabbitmq: { erlangInetConfig: "x".repeat(2001) } }, "spec.rabbitmq.erlangInetConfig"],
    [{ override: { statefulSet: { spec: { revisionHistoryLimit: 1 } } } }, `${SET}.revisionHistoryLimit`],
    [withPod({ imagePullSecrets: [{}] }), `${POD}.imagePullSecrets[0]`],
    [withPod({ containers: [{ name: "rabbitmq", env: [{ name: "" }] }] }), `${POD}.containers[0].env[0]`],
    [withPod({ automountServiceAccountToken: false }), `${POD}.automountServiceAccountToken`],
  ])("refuses case %#, at its field", ([spec, field]) => {
    expect(refusedFields(spec)).toEqual([field]);
  });

  test("a name must suit the Service and the pods' labels", () => {
    expect(refusedFields({}, "r".repeat(45))).toEqual([]);
    for (const name of ["r".repeat(46), "1r", "a.b"]) expect(refusedFields({}, name)).toEqual(["metadata.name"]);
  });

  test("every offence against the webhook's rules is listed", () => {
    const securityContext = {
      privileged: true,
      allowPrivilegeEscalation: true,
      runAsUser: 0,
      runAsNonRoot: false,
      readOnlyRootFilesystem: false,
    };
    const host = { hostPID: true, hostNetwork: true, hostIPC: true, serviceAccountName: "admin" };
    const pod = withPod({
      ...host,
      securityContext: { runAsUser: 0 },
      volumes: [{ name: "root", hostPath: { path: "/" } }],
      containers: [{ name: "rabbitmq", securityContext }],
      initContainers: [{ name: "init", securityContext: { capabilities: { add: ["NET_ADMIN"] } } }],
    });
    expect(refusedFields(pod).map((field) => field.replace(`${POD}.`, ""))).toEqual([
      ...Object.keys(host),
      "volumes[0].hostPath",
      ...Object.keys(securityContext).map((field) => `containers[0].securityContext.${field}`),
      "initContainers[0].securityContext.capabilities.add",
    ]);
  });
});

describe("the offline checks", () => {
  type SetOverride = NonNullable<NonNullable<RabbitmqSpecInput["override"]>["statefulSet"]>["spec"];
  const withSet = (spec: SetOverride) => ({ override: { statefulSet: { spec } } });
  const withBroker = (patch: object) => withPod({ containers: [{ name: "rabbitmq", ...patch }] });
  const withPorts = (...ports: { name?: string; port: number; nodePort?: number }[]) => ({
    override: { service: { spec: { ports } } },
  });
  const withConfig = (additionalConfig: string) => ({ rabbitmq: { additionalConfig } });
  const claim = (name: string) => ({
    metadata: { name },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  const withClaims = (...names: string[]) => withSet({ volumeClaimTemplates: names.map(claim) });
  const issuer = { role: "mq", tls: { pkiIssuerPath: "pki" } };
  const VAULT = "spec.secretBackend.vault";

  type Row = [field: string, says: string, spec: RabbitmqSpecInput];
  const found = (spec: RabbitmqSpecInput, annotations?: Record<string, string>) =>
    checkManifest(manifestOf(spec, { annotations })).map(({ severity, field, message }) => [
      severity,
      formatPath(field),
      message,
    ]);

  test.for<Row>([
    ["spec.rabbitmq.additionalConfig", "line 2", withConfig("a = 1\nwords")],
    ["spec.tls.disableNonTLSListeners", "TLS is off", { tls: { disableNonTLSListeners: true } }],
    ["spec.tls.caSecretName", '"ca"', { tls: { caSecretName: "ca" } }],
    ["spec.resources.requests.cpu", "above the limit, 1", { resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } }],
    [`${VAULT}.tls.pkiIssuerPath`, '"tls"', { tls: { secretName: "tls" }, secretBackend: { vault: issuer } }],
    [`${VAULT}.tls.altNames`, "no effect", { secretBackend: { vault: { role: "mq", tls: { altNames: "a" } } } }],
    [
      `${VAULT}.defaultUserPath`,
      '"own"',
      { secretBackend: { vault: { role: "mq", defaultUserPath: "p" }, externalSecret: { name: "own" } } },
    ],
    ["spec.override.service.spec.ports", "5673 and 5672", withPorts({ name: "amqp", port: 5673 })],
    ["spec.override.service.spec.ports", "80 has no name", withPorts({ port: 80 })],
    ["spec.override.service.spec.ports", "30672", withPorts({ port: 5672, nodePort: 30672 })],
    [`${POD}.containers[0].ports`, '"amqp"', withBroker({ ports: [{ name: "amqp", containerPort: 5673 }] })],
    [`${POD}.containers[0].env`, "MY_POD_NAME", withBroker({ env: [{ name: "MY_POD_NAME", value: "x" }] })],
    [`${POD}.containers[0].volumeMounts`, '"typo"', withBroker({ volumeMounts: [{ name: "typo", mountPath: "/x" }] })],
    [`${POD}.containers[0]`, '"rabbit" has no image', withPod({ containers: [{ name: "rabbit" }] })],
    [`${POD}.volumes`, "configMap and emptyDir", withPod({ volumes: [{ name: "plugins-conf", emptyDir: {} }] })],
    [`${SET}.volumeClaimTemplates`, "(wal)", withClaims("wal")],
    [`${SET}.volumeClaimTemplates`, "More than one", withClaims("persistence", "persistence")],
    [`${SET}.volumeClaimTemplates`, "storage is 0", { persistence: { storage: 0 }, ...withClaims("persistence") }],
    [
      `${SET}.volumeClaimTemplates[0].spec`,
      "incomplete",
      withSet({ volumeClaimTemplates: [{ ...claim("persistence"), spec: {} }] }),
    ],
    [`${SET}.selector`, '"tier":"mq"', withSet({ selector: { matchLabels: { tier: "mq" } } })],
    [`${SET}.selector`, "does not select", withSet({ selector: {} })],
    [`${SET}.selector`, "Exists", withSet({ selector: { matchExpressions: [{ key: "tier", operator: "Exists" }] } })],
    [
      `${SET}.template.metadata.labels["app.kubernetes.io/name"]`,
      'stay "r"',
      withSet({ template: { metadata: { labels: { "app.kubernetes.io/name": "x" } } } }),
    ],
    [
      `${SET}.persistentVolumeClaimRetentionPolicy.whenScaled`,
      "Delete",
      withSet({ persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } }),
    ],
  ])("refuse %s: %s", ([field, says, spec]) => {
    expect(found(spec)).toEqual([["refusal", field, expect.stringContaining(says)]]);
  });

  test.for<Row>([
    ["spec.replicas", "2 nodes", { replicas: 2 }],
    [`${SET}.replicas`, "4 nodes", { replicas: 3, ...withSet({ replicas: 4 }) }],
    ["spec.image", "rabbitmq:latest", { image: "rabbitmq:latest" }],
    [`${POD}.containers[0].image`, "mine", withBroker({ image: "mine" })],
    [
      "spec.resources.requests.memory",
      "1Gi",
      { resources: { requests: { memory: "1Gi" }, limits: { memory: "2Gi" } } },
    ],
    [
      `${POD}.containers[0].resources.limits.memory`,
      "4Gi",
      { resources: {}, ...withBroker({ resources: { limits: { memory: "4Gi" } } }) },
    ],
    ["spec.persistence.emptyDir", "unused", { persistence: { emptyDir: { medium: "Memory" } } }],
    ["spec.persistence.storageClassName", "ssd", { persistence: { storage: 0, storageClassName: "ssd" } }],
    ["spec.persistence.storage", "50Gi", { persistence: { storage: "50Gi" }, ...withClaims("persistence") }],
    [`${POD}.volumes`, "unused", withPod({ volumes: [{ name: "persistence", emptyDir: {} }] })],
    [`${SET}.serviceName`, "r-nodes", withSet({ serviceName: "other" })],
    [`${VAULT}.role`, "no role", { secretBackend: { vault: { defaultUserPath: "p" } } }],
    ["spec.rabbitmq.additionalConfig", "without the quotes", withConfig('a = "b"')],
    ["spec.rabbitmq.additionalConfig", "in clear", withConfig("default_pass = x")],
    [
      "spec.rabbitmq.additionalConfig",
      "wins",
      { ...withConfig("default_user = x"), secretBackend: { externalSecret: { name: "own" } } },
    ],
  ])("warn of %s: %s", ([field, says, spec]) => {
    expect(found(spec)).toEqual([["warning", field, expect.stringContaining(says)]]);
  });

  test.for<RabbitmqSpecInput>([
    {},
    { replicas: 0 },
    { resources: { requests: { memory: "1024Mi" }, limits: { memory: 2 ** 30 } } },
    { tls: { disableNonTLSListeners: true }, secretBackend: { vault: issuer } },
    withConfig("load_definitions = /etc/definitions.json # mounted"),
    withClaims("persistence", "wal"),
    withSet({ selector: { matchLabels: { tier: "mq" } }, template: { metadata: { labels: { tier: "mq" } } } }),
  ])("find nothing in %j", (spec) => {
    expect(found(spec)).toEqual([]);
  });

  test("with consent by name an override may delete claims, but not contradict it", () => {
    const consent = { "holdfast.dev/delete-data": "r" };
    const policy = (whenDeleted: "Delete" | "Retain") =>
      withSet({ persistentVolumeClaimRetentionPolicy: { whenDeleted } });
    expect(found(policy("Delete"), consent)).toEqual([]);
    expect(found(policy("Delete"), { "holdfast.dev/delete-data": "true" })).toHaveLength(1);
    expect(found(policy("Retain"), consent)).toHaveLength(1);
  });

  test.for(["default_pass = hunter2#x", "default_pass hunter2", "default_pass hunter2=x", "default_pass = hunter2\\"])(
    "never repeat the password in %j",
    (config) => {
      const text = checkManifest(manifestOf(withConfig(config)))
        .map(formatFinding)
        .join("\n");
      expect(text).toContain("line 1");
      expect(text).not.toContain("hunter2");
    },
  );
});
