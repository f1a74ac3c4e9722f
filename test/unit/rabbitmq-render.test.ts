import { describe, expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { valuesOf } from "../../components/core/secrets.ts";
import { newCookie, newPassword, newUsername } from "../../components/kinds/rabbitmq/credentials.ts";
import { rabbitmqFormat } from "../../components/kinds/rabbitmq/format.ts";
import { pluginsOf, renderCluster } from "../../components/kinds/rabbitmq/render/index.ts";
import { containerOf, KNOWN, manifestOf, namesIn, podOf, render, withPod } from "./rabbitmq-fixtures.ts";

describe("metadata", () => {
  const metadata = {
    labels: { team: "a", "app.kubernetes.io/name": "other", "rabbitmq.com/pauseReconciliation": "false" },
    annotations: {
      note: "b",
      "kubectl.kubernetes.io/last-applied-configuration": "{}",
      "x.k8s.io/y": "z",
      "holdfast.dev/timeout": "5m",
      "pulumi.com/skipAwait": "true",
      "rabbitmq.com/version": "4.1.3",
      "rabbitmq.com/before-zero-replicas-configured": "3",
    },
  };

  test("children inherit the user's own labels and annotations, and have no owner", () => {
    const children: KubeObject[] = Object.values(render({ image: "rabbitmq:4.0" }, metadata));
    expect(children).toHaveLength(10);
    for (const child of children) {
      expect(child.metadata).toStrictEqual({
        name: expect.any(String),
        namespace: "ns",
        labels: { ...render().service.metadata.labels, team: "a" },
        annotations: { note: "b" },
      });
    }
  });

  test("it reaches neither the pods nor the claims", () => {
    expect(render({}, metadata).statefulSet.spec).toEqual(render().statefulSet.spec);
  });

  test("the Service's annotations win and its labels do not, but an override's do", () => {
    const service = { labels: { team: "x", tier: "y" }, annotations: { note: "x", "a.kubernetes.io/b": "c" } };
    const plain = render({ service }, metadata);
    expect(plain.service.metadata).toMatchObject({
      labels: { team: "a", tier: "y" },
      annotations: service.annotations,
    });
    expect(plain.nodesService.metadata.annotations).toEqual({ note: "b" });
    const override = { service: { metadata: { labels: { team: "z" } } } };
    expect(render({ service, override }, metadata).service.metadata.labels?.team).toBe("z");
  });

  test("annotations switch the spread, the budget and the deletion of claims", () => {
    const annotations = {
      "rabbitmq.com/disable-default-topology-spread-constraints": " true ",
      "holdfast.dev/disruption-budget": "true",
      "holdfast.dev/delete-data": "r",
    };
    const cluster = render({}, { annotations });
    expect(podOf(cluster)).not.toHaveProperty("topologySpreadConstraints");
    expect(cluster.disruptionBudget).toMatchObject({ metadata: { name: "r-server" }, spec: { maxUnavailable: 1 } });
    const retention = (name: string) =>
      render({}, { name, annotations }).statefulSet.spec.persistentVolumeClaimRetentionPolicy;
    expect(retention("r")).toEqual({ whenDeleted: "Delete", whenScaled: "Retain" });
    expect(retention("copy")).toEqual({ whenDeleted: "Retain", whenScaled: "Retain" });
  });
});

describe("the image", () => {
  test.for<[string, "exec" | "httpGet", boolean]>([
    ["3-management", "exec", true],
    ["4.0.9", "exec", true],
    ["4.1", "exec", false],
    ["4.2.3", "exec", false],
    ["4.2.4", "httpGet", false],
    ["4.2", "httpGet", false],
    ["latest", "httpGet", true],
  ])("%s gets the %s probe; Role: %s", ([tag, handler, hasRole]) => {
    const image = `rabbitmq:${tag}`;
    const running = renderCluster(manifestOf(), { ...KNOWN, image });
    for (const cluster of [
      running,
      render({ image }),
      render(withPod({ containers: [{ name: "rabbitmq", image }] })),
    ]) {
      expect(containerOf(cluster).image).toBe(image);
      expect(containerOf(cluster).startupProbe).toHaveProperty(handler);
      expect(["role" in cluster, "roleBinding" in cluster]).toEqual([hasRole, hasRole]);
    }
  });

  test("the legacy annotation works with any value", () => {
    const cluster = render({}, { annotations: { "rabbitmq.com/legacy-startup-probe": "" } });
    expect(containerOf(cluster).startupProbe).toHaveProperty("exec");
  });

  test.for(["/mq", "/mq/", "mq"])("the HTTP probe follows the prefix %s", (prefix) => {
    const cluster = render({ rabbitmq: { additionalConfig: `management.path_prefix = ${prefix}` } });
    expect(containerOf(cluster).startupProbe?.httpGet?.path).toBe("/mq/api/health/checks/reached-target-cluster-size");
  });
});

test("zero storage gives an emptyDir, before the TLS volume, and no claim", () => {
  const persistence = { storage: "0Gi", emptyDir: { medium: "Memory", sizeLimit: "0.5Gi" } };
  const cluster = render({ persistence, tls: { secretName: "tls" } });
  expect(cluster.statefulSet.spec).not.toHaveProperty("volumeClaimTemplates");
  expect(podOf(cluster).volumes?.at(-2)).toEqual({
    name: "persistence",
    emptyDir: { medium: "Memory", sizeLimit: "512Mi" },
  });
});

test("zero is a value for replicas, the grace period and the delay", () => {
  const cluster = render({ replicas: 0, terminationGracePeriodSeconds: 0, delayStartSeconds: 0 });
  expect([cluster.statefulSet.spec.replicas, podOf(cluster).terminationGracePeriodSeconds]).toEqual([0, 0]);
  expect(containerOf(cluster).lifecycle?.preStop?.exec?.command?.at(-1)).toMatch(/drain -t 0$/);
  expect(containerOf(cluster, "setup-container").command?.at(-1)).toMatch(/sleep 0$/);
});

test("empty values leave no trace, and pull secrets reach the pod", () => {
  const empty = render({ imagePullSecrets: [], tolerations: [], service: { annotations: {} } }, { annotations: {} });
  expect(empty).toStrictEqual(render());
  expect(empty).toStrictEqual(JSON.parse(JSON.stringify(empty)));
  expect(namesIn(podOf(render({ imagePullSecrets: [{ name: "a" }] })).imagePullSecrets)).toEqual(["a"]);
});

test("plugins keep their order, once each", () => {
  const manifest = manifestOf({ rabbitmq: { additionalPlugins: ["b", "rabbitmq_management", "a", "b"] } });
  expect(pluginsOf(manifest).slice(2)).toEqual(["rabbitmq_management", "b", "a"]);
});

describe("credentials", () => {
  test("generated ones have the operator's shapes, and differ", () => {
    expect(`${newCookie()} ${newUsername()} ${newPassword()}`).toMatch(/^[\w-]{32} default_user_[\w-]{19} [\w-]{32}$/);
    expect(newPassword()).not.toBe(newPassword());
  });

  test("the connection string survives any password, and the known user wins over the config", () => {
    const user = { username: "a@b", password: "p:/?#%@ü" };
    const manifest = manifestOf({ rabbitmq: { additionalConfig: "default_pass = other" } });
    const values = valuesOf(renderCluster(manifest, { ...KNOWN, user }).defaultUser);
    const { username, password, host } = new URL(values.connection_string ?? "");
    expect([username, password, host].map(decodeURIComponent)).toEqual([user.username, user.password, "r.ns.svc:5672"]);
    expect(values).toMatchObject(user);
  });

  test("the offline rendering shows placeholders as text", () => {
    const secrets = rabbitmqFormat.render(manifestOf()).filter(({ kind }) => kind === "Secret");
    expect(secrets).toMatchObject([
      { stringData: { ".erlang.cookie": "<random>" } },
      { stringData: { password: "<random>", connection_string: "amqp://<random>:<random>@r.ns.svc:5672/" } },
    ]);
    expect(secrets.filter((secret) => "data" in secret)).toEqual([]);
  });
});

describe("Vault", () => {
  const UPDATER = "default-user-credential-updater";
  const user = { role: "mq", defaultUserPath: "secret/data/mq" };
  const annotation = (cluster: ReturnType<typeof render>, key: string) =>
    cluster.statefulSet.spec.template.metadata.annotations?.[`vault.hashicorp.com/${key}`];

  test("an empty updater image removes the sidecar", () => {
    const cluster = render({ secretBackend: { vault: { ...user, defaultUserUpdaterImage: "" } } });
    expect(namesIn(podOf(cluster).containers)).toEqual(["rabbitmq"]);
    expect(cluster).not.toHaveProperty("defaultUser");
  });

  test("with TLS the sidecar uses HTTPS, and mounts the certificate only if a Secret holds it", () => {
    const fromSecret = containerOf(render({ secretBackend: { vault: user }, tls: { secretName: "tls" } }), UPDATER);
    const fromVault = containerOf(
      render({ secretBackend: { vault: { ...user, tls: { pkiIssuerPath: "p" } } } }),
      UPDATER,
    );
    for (const { args } of [fromSecret, fromVault]) expect(args?.[1]).toBe("https://$(HOSTNAME_DOMAIN):15671");
    expect(namesIn(fromSecret.volumeMounts)).toEqual(["rabbitmq-erlang-cookie", "rabbitmq-tls"]);
    expect(namesIn(fromVault.volumeMounts)).toEqual(["rabbitmq-erlang-cookie"]);
  });

  test("the certificate names every pod, and the user's annotations win", () => {
    const tls = {
      pkiIssuerPath: "pki/issue",
      pkiRootPath: "root",
      commonName: "cn",
      altNames: "a,b",
      ipSans: "10.0.0.1",
    };
    const cluster = render({
      secretBackend: { vault: { role: "mq", tls, annotations: { "vault.hashicorp.com/role": "other" } } },
      override: { statefulSet: { spec: { replicas: 2 } } },
    });
    expect(annotation(cluster, "agent-inject-template-tls.key")).toBe(
      '\n{{- with secret "pki/issue" "common_name=cn" "alt_names=r-server-0.r-nodes.ns,r-server-1.r-nodes.ns,a,b" ' +
        '"ip_sans=10.0.0.1" -}}\n{{ .Data.private_key }}\n{{- end }}',
    );
    expect(annotation(cluster, "agent-inject-template-ca.crt")).toBe(
      '\n{{- with secret "root" -}}\n{{ .Data.certificate }}\n{{- end }}',
    );
    expect(annotation(cluster, "role")).toBe("other");
  });
});
