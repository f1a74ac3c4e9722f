/** Kubernetes objects as plain JSON, and how holdfast names them. */
import { z } from "zod";

export interface Metadata {
  name: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

export interface ManagedFields {
  manager: string;
  apiVersion: string;
  operation: "Apply" | "Update";
  subresource?: string;
  time?: string;
  fieldsV1?: Record<string, unknown>;
}

/** An object as the API server returns it. `Body` gives the types of its own fields, such as `V1Pod`. */
export type Live<Body = unknown> = Omit<Body, "apiVersion" | "kind" | "metadata"> &
  KubeObject & {
    metadata: {
      uid: string;
      resourceVersion: string;
      creationTimestamp: string;
      generation?: number;
      deletionTimestamp?: string;
      deletionGracePeriodSeconds?: number;
      finalizers?: string[];
      ownerReferences?: OwnerReference[];
      managedFields?: ManagedFields[];
    };
  };

/** An object that holdfast writes. `Body` gives the types of its own fields, such as `V1Service`. */
export type Rendered<Body> = Omit<Body, "apiVersion" | "kind" | "metadata"> & KubeObject;

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

export function refOf({ apiVersion, kind, metadata }: Pick<KubeObject, "apiVersion" | "kind" | "metadata">): ObjectRef {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace };
}

/** The API group, which is empty for core kinds. */
export function groupOf(apiVersion: string): string {
  return apiVersion.includes("/") ? apiVersion.slice(0, apiVersion.indexOf("/")) : "";
}

/** Equal for two references to one object, whichever API version each uses. Part of Pulumi resource names. */
export function keyOf({ apiVersion, kind, name, namespace }: ObjectRef): string {
  const group = groupOf(apiVersion);
  return [group ? `${kind}.${group}` : kind, namespace, name].filter(Boolean).join("/");
}

/** For people: `Service shop/orders`. */
export function labelOf({ kind, name, namespace }: ObjectRef): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export const namespacedNameSchema = z.object({ name: z.string(), namespace: z.string() });
export type NamespacedName = z.infer<typeof namespacedNameSchema>;

/** Stands for a value that a preview does not know. It is a valid name, so most schemas let it through. */
export const NOT_KNOWN = "not-known-until-the-update";
