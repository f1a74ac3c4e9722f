/**
 * What holdfast must remember of a Google resource. A Pulumi program cannot read its own state, so both notes are
 * objects in the manifest's namespace.
 */
import { createHash } from "node:crypto";
import { z } from "zod";
import { digestOf } from "../../core/compare.ts";
import { HoldfastError } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { KubeObject, ObjectRef } from "../../core/objects.ts";
import type { Child } from "../../core/parts.ts";
import { encodeValues, secretRef, valuesOf } from "../../core/secrets.ts";

/** Stored data: later releases must accept it. */
const appliedSchema = z.object({
  sort: z.enum(["cluster", "instance", "user"]),
  name: z.string(),
  body: z.record(z.string(), z.unknown()),
  /** Removing the manifest deletes it. */
  deletes: z.boolean(),
  force: z.boolean(),
  /** A digest. */
  password: z.string().optional(),
});

export type Applied = z.infer<typeof appliedSchema>;

export const digestOfPassword = (password: string) => createHash("sha256").update(password).digest("hex");

export function ownershipRef({ metadata: { namespace } }: Manifest, name: string): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", namespace, name: `alloydb-claim-${digestOf(name)}` };
}

/** Written before the create and kept as long as the resource is, so that whatever a kill or a removal left is ours. */
export function ownershipOf(manifest: Manifest, { name, deletes }: Pick<Applied, "name" | "deletes">): Child {
  const { apiVersion, kind, ...metadata } = ownershipRef(manifest, name);
  return {
    part: "object",
    object: { apiVersion, kind, metadata, data: { name, deletes: String(deletes) } },
    retain: !deletes,
    bookkeeping: true,
  };
}

export function appliedRef({ kind, metadata: { name, namespace } }: Manifest): ObjectRef {
  const own = name.length > 200 ? digestOf(name) : name;
  return secretRef(namespace, `${kind.toLowerCase()}-${own}-applied`);
}

/** Written after everything else has succeeded. It tells an edit of the manifest from a change in Google. */
export function appliedOf(manifest: Manifest, applied: Applied): Child {
  const { apiVersion, kind, ...metadata } = appliedRef(manifest);
  return {
    part: "object",
    object: { apiVersion, kind, metadata, data: encodeValues({ applied: JSON.stringify(applied) }) },
    bookkeeping: true,
  };
}

export function readApplied(secret: KubeObject | undefined): Applied | undefined {
  try {
    return secret && appliedSchema.parse(JSON.parse(valuesOf(secret).applied ?? ""));
  } catch {
    throw new HoldfastError(
      `Secret ${secret?.metadata.name} is not what holdfast wrote. Delete it, and the next pass writes it again.`,
    );
  }
}
