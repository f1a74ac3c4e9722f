/** Schemas for plain Kubernetes objects: those that holdfast applies as they are written. */
import { z } from "zod";
import type { Manifest } from "../core/format.ts";
import type { BuiltInKind } from "../kubernetes/schema/kinds.ts";
import type { MetadataOptions } from "../kubernetes/schema/metadata.ts";
import { kubeShape, metadataSchema, strictObject } from "../kubernetes/schema/schema.ts";

/** The kinds whose names are not DNS subdomains. */
const NAME_RULES: Record<string, MetadataOptions["name"]> = {
  APIService: "pathSegment",
  CertificateSigningRequest: "pathSegment",
  ClusterRole: "pathSegment",
  ClusterRoleBinding: "pathSegment",
  IPAddress: "pathSegment",
  Namespace: "label",
  PodDisruptionBudget: "pathSegment",
  Role: "pathSegment",
  RoleBinding: "pathSegment",
  Service: "label",
};

const cache = new Map<string, z.ZodType<Manifest>>();

/** For a custom resource (no `builtIn`) or an `unchecked` object, only the metadata is checked. */
export function plainSchema(builtIn: BuiltInKind | undefined, unchecked: boolean): z.ZodType<Manifest> {
  const key = `${builtIn?.type} ${unchecked}`;
  const schema = cache.get(key) ?? build(builtIn, unchecked);
  cache.set(key, schema);
  return schema;
}

function build(builtIn: BuiltInKind | undefined, unchecked: boolean): z.ZodType<Manifest> {
  const head = {
    apiVersion: z.string(),
    kind: z.string(),
    metadata: metadataSchema({
      namespaced: builtIn?.namespaced ?? "unknown",
      name: builtIn && NAME_RULES[builtIn.kind],
    }),
  };
  if (!builtIn || unchecked) return z.looseObject(head);
  // The first spread only fixes the order of the fields.
  return strictObject({ ...head, ...kubeShape(builtIn.type), ...head });
}
