import { mapValues } from "es-toolkit/object";
import type { KubeObject, ObjectRef } from "./objects.ts";

export function secretRef(namespace: string | undefined, name: string): ObjectRef {
  return { apiVersion: "v1", kind: "Secret", namespace, name };
}

export function isSecret({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return apiVersion === "v1" && kind === "Secret";
}

/** A Secret's values as text, from `data` and `stringData` alike. */
export function valuesOf(secret: KubeObject | undefined): Partial<Record<string, string>> {
  const { data = {}, stringData } = (secret ?? {}) as Partial<Record<"data" | "stringData", Record<string, string>>>;
  return { ...mapValues(data, (value) => Buffer.from(value, "base64").toString()), ...stringData };
}

export function encodeValues(values: Record<string, string>): Record<string, string> {
  return mapValues(values, (value) => Buffer.from(value).toString("base64"));
}
