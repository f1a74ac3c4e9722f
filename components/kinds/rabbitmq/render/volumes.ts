/** The pod's volumes and where each container mounts them. The order of every list is the operator's. */
import type { V1Volume, V1VolumeMount, V1VolumeProjection } from "@kubernetes/client-node";
import type { RabbitmqManifest } from "../schema/index.ts";
import { DEFAULTS_FILE, USER_FILE, verbatimFiles } from "./config.ts";
import { TLS_DIRECTORY } from "./listeners.ts";
import { COOKIE_VOLUME, DATA_VOLUME, namesOf } from "./names.ts";
import { DEFAULT_USER_FILE } from "./secrets.ts";
import { isPersistent, ownsDefaultUser } from "./settings.ts";

export const CONF_DIRECTORY = "/etc/rabbitmq/conf.d";
export const MOUNTED_USER_FILE = `11-${DEFAULT_USER_FILE}`;

export const COOKIE_MOUNT = { name: COOKIE_VOLUME, mountPath: "/var/lib/rabbitmq/" };
export const DATA_MOUNT = { name: DATA_VOLUME, mountPath: "/var/lib/rabbitmq/mnesia/" };
const PLUGINS_MOUNT = { name: "rabbitmq-plugins", mountPath: "/operator" };

const items = (...keys: string[]) => keys.map((key) => ({ key, path: key }));
const confMount = (subPath: string, mountPath: string) => ({ name: "rabbitmq-confd", mountPath, subPath });

function confVolume(manifest: RabbitmqManifest): V1Volume {
  const names = namesOf(manifest.metadata.name);
  const userSecret = ownsDefaultUser(manifest) ? names.defaultUser : manifest.spec.secretBackend.externalSecret?.name;
  const sources: V1VolumeProjection[] = [
    { configMap: { name: names.serverConf, items: items(DEFAULTS_FILE, USER_FILE) } },
    ...(userSecret ? [{ secret: { name: userSecret, items: items(DEFAULT_USER_FILE) } }] : []),
  ];
  return { name: "rabbitmq-confd", projected: { sources } };
}

function tlsVolumes({ spec: { tls } }: RabbitmqManifest): V1Volume[] {
  if (!tls.secretName) return [];
  const source = (name: string, ...keys: string[]) => ({ secret: { name, optional: true, items: items(...keys) } });
  const sources = [source(tls.secretName, "tls.crt", "tls.key")];
  if (tls.caSecretName) sources.push(source(tls.caSecretName, "ca.crt"));
  // Decimal 400, as the operator has it. Correcting it to octal would restart every adopted cluster.
  return [{ name: "rabbitmq-tls", projected: { defaultMode: 400, sources } }];
}

export function podVolumes(manifest: RabbitmqManifest): V1Volume[] {
  const names = namesOf(manifest.metadata.name);
  const hasVerbatimFiles = Object.keys(verbatimFiles(manifest)).length > 0;
  const skipLabel = { apiVersion: "v1", fieldPath: "metadata.labels['skipPreStopChecks']" };
  return [
    { name: "plugins-conf", configMap: { name: names.pluginsConf } },
    confVolume(manifest),
    { name: COOKIE_VOLUME, emptyDir: {} },
    { name: "erlang-cookie-secret", secret: { secretName: names.cookie } },
    { name: "rabbitmq-plugins", emptyDir: {} },
    { name: "pod-info", downwardAPI: { items: [{ path: "skipPreStopChecks", fieldRef: skipLabel }] } },
    ...(hasVerbatimFiles ? [{ name: "server-conf", configMap: { name: names.serverConf } }] : []),
    ...(isPersistent(manifest) ? [] : [{ name: DATA_VOLUME, emptyDir: { ...manifest.spec.persistence.emptyDir } }]),
    ...tlsVolumes(manifest),
  ];
}

export function tlsMounts({ spec }: RabbitmqManifest): V1VolumeMount[] {
  return spec.tls.secretName ? [{ name: "rabbitmq-tls", mountPath: `${TLS_DIRECTORY}/`, readOnly: true }] : [];
}

/** Vault's agent writes the user's file itself. */
function userMounts({ spec }: RabbitmqManifest, mountPath: string): V1VolumeMount[] {
  return spec.secretBackend.vault?.defaultUserPath ? [] : [confMount(DEFAULT_USER_FILE, mountPath)];
}

export function brokerMounts(manifest: RabbitmqManifest): V1VolumeMount[] {
  return [
    COOKIE_MOUNT,
    DATA_MOUNT,
    PLUGINS_MOUNT,
    confMount(DEFAULTS_FILE, `${CONF_DIRECTORY}/10-${DEFAULTS_FILE}`),
    confMount(USER_FILE, `${CONF_DIRECTORY}/90-${USER_FILE}`),
    { name: "pod-info", mountPath: "/etc/pod-info/" },
    ...userMounts(manifest, `${CONF_DIRECTORY}/${MOUNTED_USER_FILE}`),
    ...Object.keys(verbatimFiles(manifest)).map((subPath) => ({
      name: "server-conf",
      mountPath: `/etc/rabbitmq/${subPath}`,
      subPath,
    })),
    ...tlsMounts(manifest),
  ];
}

export function setupMounts(manifest: RabbitmqManifest): V1VolumeMount[] {
  return [
    { name: "plugins-conf", mountPath: "/tmp/rabbitmq-plugins/" },
    COOKIE_MOUNT,
    { name: "erlang-cookie-secret", mountPath: "/tmp/erlang-cookie-secret/" },
    PLUGINS_MOUNT,
    DATA_MOUNT,
    ...userMounts(manifest, `/tmp/${DEFAULT_USER_FILE}`),
  ];
}
