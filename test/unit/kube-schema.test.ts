import { expect, test } from "vitest";
import { z } from "zod";
import { formatFinding } from "../../components/core/findings.ts";
import { builtInKind } from "../../components/kubernetes/schema/kinds.ts";
import { kubeSchema, metadataSchema, strictObject } from "../../components/kubernetes/schema/schema.ts";
import { table } from "../../components/kubernetes/schema/table.ts";
import { checkValue } from "../../components/manifests/issues.ts";

function complaints(schema: z.ZodType, value: unknown): string[] {
  const checked = checkValue(schema, value);
  return "findings" in checked ? checked.findings.map(formatFinding) : [];
}

test("every type of the table has a schema", () => {
  for (const type of Object.keys(table.types)) {
    expect(kubeSchema(type, { partial: true }).parse({}), type).toEqual({});
  }
  expect(() => kubeSchema("v1.PodSpec")).toThrow('no type "v1.PodSpec"');
});

test("kinds are found by apiVersion and kind", () => {
  expect(builtInKind({ apiVersion: "apps/v1", kind: "Deployment" })).toMatchObject({
    type: "apps.v1.Deployment",
    namespaced: true,
  });
  expect(builtInKind({ apiVersion: "v1", kind: "Namespace" })?.namespaced).toBe(false);
  expect(builtInKind({ apiVersion: "v1", kind: "Deployment" })).toBeUndefined();
});

test("nulls are dropped and quantities made canonical", () => {
  const container = { name: "a", image: null, resources: { limits: { cpu: 0.5, memory: "1024Mi", gpu: null } } };
  expect(kubeSchema("core.v1.Container").parse(container)).toStrictEqual({
    name: "a",
    resources: { limits: { cpu: "500m", memory: "1Gi" } },
  });
});

test("a patch needs only its merge keys", () => {
  const patch = { containers: [{ volumeMounts: [{ mountPath: "/a" }, { name: "b" }] }] };
  expect(complaints(kubeSchema("core.v1.PodSpec", { partial: true }), patch)).toEqual([
    "containers[0].name: This field is required. Add it, as a string.",
    "containers[0].volumeMounts[1].mountPath: This field is required. Add it, as a string.",
  ]);
  expect(complaints(kubeSchema("core.v1.PodSpec"), patch)).toHaveLength(3);
});

test.each([
  [{ nmae: "a" }, 'nmae: There is no such field. Did you mean "name"?'],
  [{ name: "a", imag: null }, 'imag: There is no such field. Did you mean "image"?'],
  [{ name: 1 }, "name: This must be a string, not a number. Put it in quotes."],
  [{ name: "a", tty: "true" }, "tty: This must be true or false, not a string. Remove the quotes."],
  [{ name: "a", args: "x" }, 'args: This must be a list, not a string. Start each item with "- ".'],
  [{ name: "a", args: [null] }, "args[0]: This is empty, but must be a string. Fill it in or remove it."],
  [{ name: "a", ports: [{ containerPort: 1.5 }] }, "This must be a whole number."],
  [{ name: "a", ports: [{ containerPort: 2 ** 31 }] }, "This is too large. Use at most 2147483647."],
  [{ name: "a", imagePullPolicy: "always" }, 'Did you mean "Always"?'],
  [{ name: "a", resources: { limits: { memory: "1GB" } } }, "resources.limits.memory: This is not a quantity."],
  [{ name: "a", livenessProbe: { tcpSocket: { port: [] } } }, "This must be a number or a string, not a list."],
])("%j is explained", (container, explanation) => {
  expect(complaints(kubeSchema("core.v1.Container"), container)).toEqual([expect.stringContaining(explanation)]);
});

test("a kind's own objects default their nulls and keep their own messages", () => {
  const schema = strictObject({ replicas: z.int().max(9, "That is too many. Use up to 9.").default(1) });
  expect(schema.parse({ replicas: null })).toEqual({ replicas: 1 });
  expect(checkValue(schema, { replicas: 10 })).toMatchObject({
    findings: [{ message: "That is too many.", fix: "Use up to 9." }],
  });
});

test("metadata gets the namespace that its scope calls for", () => {
  expect(metadataSchema({ namespaced: true }).parse({ name: "a", namespace: "" })).toEqual({
    name: "a",
    namespace: "default",
  });
  expect(metadataSchema({ namespaced: false }).parse({ name: "a", namespace: "b" })).toStrictEqual({ name: "a" });
  expect(metadataSchema({ namespaced: "unknown" }).parse({ name: "a" })).toStrictEqual({ name: "a" });
});

test("names, labels and annotations are checked", () => {
  const metadata = { name: "Orders", namespace: "a.b", labels: { a: "b c" }, annotations: { "a/b/c": "" } };
  expect(complaints(metadataSchema({ namespaced: true }), metadata)).toEqual([
    expect.stringContaining("name: This is not a valid name."),
    expect.stringContaining("namespace: This is not a valid name."),
    expect.stringContaining("labels.a: This is not a valid label value."),
    expect.stringContaining('annotations["a/b/c"]: This is not a valid key.'),
  ]);
});
