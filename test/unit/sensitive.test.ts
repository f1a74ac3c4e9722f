/** The one rule for what is secret, wherever it is used, and what must never be taken for a secret's value. */
import { describe, expect, test } from "vitest";
import { changeOf } from "../../automation/plan/changes.ts";
import { driftedFields } from "../../automation/service/drift/compare.ts";
import { formatFinding, formatPath, isRefusal } from "../../components/core/findings.ts";
import type { KubeObject, Live } from "../../components/core/objects.ts";
import { hiderOf, redact, secretPathsOf } from "../../components/core/sensitive.ts";
import { KINDS } from "../../components/kinds/index.ts";
import { parseDocument } from "../../components/manifests/parse.ts";

const withEnv = (...env: object[]): KubeObject => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web", namespace: "shop" },
  spec: { selector: {}, template: { spec: { containers: [{ name: "main", image: "web", env }] } } },
});

test.for([
  ["password = hush hush\nport = 1", "password = [secret]\nport = 1"],
  ["-Xmx1g -Dteamcity.superUser.token=hush -Da=b", "-Xmx1g -Dteamcity.superUser.token=[secret] -Da=b"],
  ["db:\n  apiKey: 'hush'\n  host: x", "db:\n  apiKey: [secret]\n  host: x"],
  ["postgres://app:hush@db/shop", "postgres://app:[secret]@db/shop"],
  ["default_pass = hush", "default_pass = [secret]"],
  ["-----BEGIN EC PRIVATE KEY-----\nhush\n-----END", "-----BEGIN EC PRIVATE KEY-----\n[secret]\n-----END"],
  ['{"env":[{"name":"PGPASSWORD","value":"hush"}]}', '{"env":[{"name":"PGPASSWORD","value":"[secret]"}]}'],
])("%j is shown as %j", ([text, shown]) => {
  expect(redact(text!)).toBe(shown);
});

test.for([
  "proxy_pass http://web;",
  "token_ttl = 300",
  "password_file = /run/password",
  "TOKEN=$(cat /run/token)",
  "secret_enabled: true",
  "arn:aws:secretsmanager:eu-west-1",
  "bypass = yes",
])("%j holds no secret", (text) => {
  expect(redact(text)).toBe(text);
});

test("a value is secret by its variable, its key or its flag, but a label, a name or a reference never is", () => {
  const object = {
    metadata: { labels: { token: "a" }, annotations: { "checksum/secret": "a", note: "token=a" } },
    data: { DB_PASSWORD: "a", MODE: "a" },
    env: [
      { name: "API_TOKEN", value: "a" },
      { name: "API_TOKEN", valueFrom: { secretKeyRef: { name: "a", key: "token" } } },
    ],
    args: ["--port", "1", "--password", "a"],
    volume: { secret: { secretName: "a" } },
  };
  expect(secretPathsOf(object).map(formatPath)).toEqual([
    "metadata.annotations.note",
    "data.DB_PASSWORD",
    "env[0].value",
    "args[3]",
  ]);
});

test("a changed secret in a file still shows as a changed line", () => {
  expect(hiderOf()("token = one\nsecret = new", "token = one\nsecret = old")).toBe(
    "token = [secret]\nsecret = [new secret]",
  );
});

test("a plan hides variables that were set by hand, wherever in the list they stand", () => {
  const before = withEnv({ name: "DB_PASSWORD", value: "hush-1" }, { name: "API_TOKEN", value: "hush-2" });
  const env = "spec.template.spec.containers[0].env";
  const step = {
    urn: "urn:pulumi:e::p::holdfast:index:Environment$kubernetes:apps/v1:Deployment::local/Deployment.apps/shop/web",
    type: "kubernetes:apps/v1:Deployment",
    operation: "update" as const,
    before,
    after: withEnv({ name: "MODE", value: "a" }),
    paths: [`${env}[0].value`, `${env}[1]`],
    refreshedPaths: [],
  };
  expect(changeOf(step, {})?.fields.map(({ from, to }) => [from, to])).toEqual([
    ["[secret]", "a"],
    [{ name: "API_TOKEN", value: "[secret]" }, undefined],
  ]);
});

describe("drift", () => {
  const under = (fields: object) => ({
    "f:spec": { "f:template": { "f:spec": { "f:containers": { 'k:{"name":"main"}': fields } } } },
  });
  const liveOf = (object: KubeObject, theirs: object) =>
    ({
      ...object,
      metadata: {
        ...object.metadata,
        managedFields: [
          { manager: "holdfast", operation: "Apply", fieldsV1: under({ "f:name": {} }) },
          { manager: "kubectl-set", operation: "Update", time: "later", fieldsV1: under(theirs) },
        ],
      },
    }) as unknown as Live;

  test("hides a variable that was added", () => {
    const live = liveOf(withEnv({ name: "API_TOKEN", value: "hush" }), { "f:env": { 'k:{"name":"API_TOKEN"}': {} } });
    const fields = driftedFields(withEnv(), live);
    expect(fields).toMatchObject([{ from: { name: "API_TOKEN", value: "[secret]" }, added: true }]);
  });

  test("is seen in containers that state has encrypted", () => {
    const containers = { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", ciphertext: "x" };
    const applied = { ...withEnv(), spec: { template: { spec: { containers } } } };
    expect(driftedFields(applied, liveOf(withEnv(), { "f:image": {} }))).toMatchObject([
      { path: "spec.template.spec.containers[name=main].image", from: "[secret]", manager: "kubectl-set" },
    ]);
  });
});

describe("what another tool was to fill in", () => {
  const secret = (body: object, annotations = {}) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "s", annotations },
    ...body,
  });
  const broker = (additionalConfig: string) => ({
    apiVersion: "rabbitmq.com/v1beta1",
    kind: "RabbitmqCluster",
    metadata: { name: "bus" },
    spec: { rabbitmq: { additionalConfig } },
  });
  const refusalsOf = (document: object) =>
    parseDocument(structuredClone(document), KINDS).findings.filter(isRefusal).map(formatFinding);
  const encrypted = { stringData: { password: "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]" } };

  test.for([
    secret({ ...encrypted, sops: { version: "3.9.0" } }),
    secret({ ...encrypted, sops: {} }, { "holdfast.dev/unchecked": "true" }),
    secret(encrypted),
  ])("SOPS' ciphertext is refused, with no hint that leads to applying it: %#", (document) => {
    expect(refusalsOf(document)).toEqual([expect.stringMatching(/^(?!.*unchecked).*encrypted with SOPS/)]);
  });

  test.for([
    broker("default_user = keeper\ndefault_pass = ${BUS_PASSWORD}\n"),
    secret({ stringData: { anything: "${BUS_PASSWORD:=x}" } }),
    secret({ data: { password: btoa("${BUS_PASSWORD}") } }),
    withEnv({ name: "DB_PASSWORD", value: "${BUS_PASSWORD}" }),
  ])("a placeholder for a login is refused by name: %#", (document) => {
    expect(refusalsOf(document)).toEqual([expect.stringContaining("Nothing fills in ${BUS_PASSWORD}")]);
  });

  test.for([
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" }, data: { password: "${X}", run: "PASSWORD=${X}" } },
    secret({ stringData: { "run.sh": "#!/bin/sh\nlogin ${X}\n" } }),
    withEnv({ name: "GREETING", value: "${NAME}" }),
  ])("a template for its reader stays as it is: %#", (document) => {
    expect(refusalsOf(document)).toEqual([]);
  });
});
