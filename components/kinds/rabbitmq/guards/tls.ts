import { type Finding, refusal } from "../../../core/findings.ts";
import type { RabbitmqManifest } from "../schema/index.ts";

type Values = Partial<Record<string, string>>;

/** A Secret that the pods cannot start without. */
export interface NeededSecret {
  field: string[];
  name: string;
  keys: string[];
}

export function neededSecretsOf({ spec: { tls, secretBackend } }: RabbitmqManifest): NeededSecret[] {
  const needed = [
    { field: ["spec", "tls", "secretName"], name: tls.secretName, keys: ["tls.crt", "tls.key"] },
    { field: ["spec", "tls", "caSecretName"], name: tls.secretName && tls.caSecretName, keys: ["ca.crt"] },
    {
      field: ["spec", "secretBackend", "externalSecret", "name"],
      name: secretBackend.externalSecret?.name,
      keys: ["default_user.conf"],
    },
  ];
  return needed.flatMap(({ name, ...rest }) => (name ? { name, ...rest } : []));
}

export function guardSecret({ field, name, keys }: NeededSecret, values: Values | undefined): Finding[] {
  if (!values)
    return [refusal(field, `The Secret ${name} does not exist.`, "Create it, or add it to this environment.")];
  return keys
    .filter((key) => !(key in values))
    .map((key) => refusal(field, `The Secret ${name} has no ${key}.`, "Add that key."));
}

export interface Certificate {
  secret: string;
  /** The key in the Secret, and the file's name in the pod. */
  file: string;
}

export function certificatesOf(manifest: RabbitmqManifest): Certificate[] {
  return neededSecretsOf(manifest).flatMap(({ name, keys }) =>
    keys.filter((key) => key.endsWith(".crt")).map((file) => ({ secret: name, file })),
  );
}
