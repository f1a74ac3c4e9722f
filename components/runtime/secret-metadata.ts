/** The Kubernetes provider stores a Secret's own metadata in clear, however it was marked. So no secret is put there. */
import * as pulumi from "@pulumi/pulumi";
import { omit } from "es-toolkit/object";
import type { Metadata } from "../core/objects.ts";

const FIELDS = ["annotations", "labels"] as const;
export type SecretKeys = Record<(typeof FIELDS)[number], string[]>;

async function isSecretAt(input: unknown, [key, ...rest]: string[]): Promise<boolean> {
  const value: unknown = await input;
  if (key === undefined || pulumi.Output.isInstance(value)) return pulumi.isSecret(pulumi.output(value));
  return isSecretAt((value as Record<string, unknown> | undefined)?.[key], rest);
}

/** Which annotations and labels were given as secrets. `resolved` is the value of `given`. */
export async function secretKeysOf(given: unknown, resolved: Partial<Metadata> = {}): Promise<SecretKeys> {
  const keys: SecretKeys = { annotations: [], labels: [] };
  for (const field of FIELDS)
    for (const key of Object.keys(resolved[field] ?? {}))
      if (await isSecretAt(given, [field, key])) keys[field].push(key);
  return keys;
}

export function withoutSecretKeys(metadata: Metadata, keys: SecretKeys): Metadata {
  const fields = FIELDS.flatMap((field) => (metadata[field] ? [[field, omit(metadata[field], keys[field])]] : []));
  return { ...metadata, ...(Object.fromEntries(fields) as Partial<Metadata>) };
}
