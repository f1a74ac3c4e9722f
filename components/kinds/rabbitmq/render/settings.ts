/** What a manifest asks for, where more than one field has a say. */
import { quantityValue } from "../../../kubernetes/schema/quantity.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { parseIni } from "./ini.ts";
import { BROKER_CONTAINER } from "./names.ts";

const REQUIRED_PLUGINS = ["rabbitmq_peer_discovery_k8s", "rabbitmq_prometheus", "rabbitmq_management"];

/** The one effective count: an override beats `spec.replicas` everywhere, not only on the StatefulSet. */
export function replicasOf({ spec }: RabbitmqManifest): number {
  return spec.override.statefulSet?.spec?.replicas ?? spec.replicas;
}

export function podOverrideOf({ spec }: RabbitmqManifest) {
  return spec.override.statefulSet?.spec?.template?.spec;
}

export function brokerOverrideOf(manifest: RabbitmqManifest) {
  return podOverrideOf(manifest)?.containers?.find(({ name }) => name === BROKER_CONTAINER);
}

/** The broker image that the manifest names, if it names one. */
export function imageOf(manifest: RabbitmqManifest): string | undefined {
  return brokerOverrideOf(manifest)?.image || manifest.spec.image;
}

/** Every enabled plugin, in the order of `enabled_plugins`. */
export function pluginsOf({ spec }: RabbitmqManifest): string[] {
  return [...new Set([...REQUIRED_PLUGINS, ...spec.rabbitmq.additionalPlugins])];
}

/** The value that `additionalConfig` ends up giving to a key, unless that is empty. */
export function configuredValue({ spec }: RabbitmqManifest, key: string): string | undefined {
  return parseIni(spec.rabbitmq.additionalConfig).entries.findLast((entry) => entry.key === key)?.value || undefined;
}

export function configuredUser(manifest: RabbitmqManifest): { username?: string; password?: string } {
  const username = configuredValue(manifest, "default_user");
  const password = configuredValue(manifest, "default_pass");
  return { ...(username && { username }), ...(password && { password }) };
}

/** Whether holdfast keeps the default user's Secret, which it does unless Vault or another Secret supplies the user. */
export function ownsDefaultUser({ spec: { secretBackend } }: RabbitmqManifest): boolean {
  return !secretBackend.vault?.defaultUserPath && !secretBackend.externalSecret?.name;
}

export function isPersistent({ spec }: RabbitmqManifest): boolean {
  return quantityValue(spec.persistence.storage) !== 0n;
}

export interface TlsMode {
  enabled: boolean;
  mutual: boolean;
  only: boolean;
}

export function tlsOf({ spec: { tls, secretBackend } }: RabbitmqManifest): TlsMode {
  const fromVault = Boolean(secretBackend.vault?.tls?.pkiIssuerPath);
  const enabled = fromVault || Boolean(tls.secretName);
  return {
    enabled,
    mutual: fromVault || Boolean(tls.secretName && tls.caSecretName),
    only: enabled && tls.disableNonTLSListeners,
  };
}
