/** A user may keep a Secret under a name that a kind would generate. It then takes the generated one's place. Pure. */
import get from "es-toolkit/compat/get";
import type { Manifest } from "../../core/format.ts";
import { groupOf, type ObjectRef } from "../../core/objects.ts";
import { isSecret } from "../../core/secrets.ts";

/** The name of the Secret that a manifest is, or has its controller make. */
function secretNameOf(manifest: Manifest): unknown {
  const type = `${manifest.kind}.${groupOf(manifest.apiVersion)}`;
  if (type === "ExternalSecret.external-secrets.io") return get(manifest, "spec.target.name") ?? manifest.metadata.name;
  return isSecret(manifest) || type === "SealedSecret.bitnami.com" ? manifest.metadata.name : undefined;
}

const kept = new WeakMap<readonly Manifest[], Set<string>>();

export function keepsSecret(all: readonly Manifest[], { name, namespace }: ObjectRef): boolean {
  if (!kept.has(all))
    kept.set(all, new Set(all.map((each) => JSON.stringify([each.metadata.namespace, secretNameOf(each)]))));
  return kept.get(all)!.has(JSON.stringify([namespace, name]));
}
