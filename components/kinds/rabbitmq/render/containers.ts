/** The broker and the container that prepares its files. Every string here is the operator's, to the character. */
import type { V1Container, V1EnvVar, V1SecurityContext } from "@kubernetes/client-node";
import type { RabbitmqManifest } from "../schema/index.ts";
import { containerPorts } from "./listeners.ts";
import { BROKER_CONTAINER, namesOf, SETUP_CONTAINER } from "./names.ts";
import { readinessProbe, startupProbe } from "./probes.ts";
import { brokerMounts, CONF_DIRECTORY, MOUNTED_USER_FILE, setupMounts } from "./volumes.ts";

export const POD_HOST = "$(MY_POD_NAME).$(K8S_SERVICE_NAME).$(MY_POD_NAMESPACE)";

const RESTRICTED: V1SecurityContext = {
  allowPrivilegeEscalation: false,
  privileged: false,
  capabilities: { drop: ["ALL"] },
  readOnlyRootFilesystem: true,
  runAsNonRoot: true,
  seccompProfile: { type: "RuntimeDefault" },
};

/** The variables that `POD_HOST` expands. They must come before any variable that uses them. */
export function identityEnv({ metadata }: RabbitmqManifest): V1EnvVar[] {
  const field = (fieldPath: string) => ({ fieldRef: { apiVersion: "v1", fieldPath } });
  return [
    { name: "MY_POD_NAME", valueFrom: field("metadata.name") },
    { name: "MY_POD_NAMESPACE", valueFrom: field("metadata.namespace") },
    { name: "K8S_SERVICE_NAME", value: namesOf(metadata.name).nodesService },
  ];
}

function preStopScript(seconds: number): string {
  return (
    'if [ ! -z "$(cat /etc/pod-info/skipPreStopChecks)" ]; then exit 0; fi; ' +
    `rabbitmq-upgrade await_online_quorum_plus_one -t ${seconds} && ` +
    `rabbitmq-upgrade await_online_synchronized_mirror -t ${seconds} || true && ` +
    `rabbitmq-upgrade drain -t ${seconds}`
  );
}

export function brokerContainer(manifest: RabbitmqManifest, image: string): V1Container {
  const { resources, terminationGracePeriodSeconds } = manifest.spec;
  return {
    name: BROKER_CONTAINER,
    image,
    resources,
    env: [
      ...identityEnv(manifest),
      { name: "RABBITMQ_ENABLED_PLUGINS_FILE", value: "/operator/enabled_plugins" },
      { name: "RABBITMQ_USE_LONGNAME", value: "true" },
      { name: "RABBITMQ_NODENAME", value: `rabbit@${POD_HOST}` },
      { name: "K8S_HOSTNAME_SUFFIX", value: ".$(K8S_SERVICE_NAME).$(MY_POD_NAMESPACE)" },
    ],
    ports: containerPorts(manifest),
    volumeMounts: brokerMounts(manifest),
    readinessProbe: readinessProbe(manifest),
    startupProbe: startupProbe(manifest, image),
    lifecycle: { preStop: { exec: { command: ["/bin/bash", "-c", preStopScript(terminationGracePeriodSeconds)] } } },
    securityContext: RESTRICTED,
  };
}

function setupScript({ spec }: RabbitmqManifest): string {
  const cookie = "/var/lib/rabbitmq/.erlang.cookie";
  const adminConf = "/var/lib/rabbitmq/.rabbitmqadmin.conf";
  const fromVault = spec.secretBackend.vault?.defaultUserPath;
  const userFile = fromVault ? `${CONF_DIRECTORY}/${MOUNTED_USER_FILE}` : "/tmp/default_user.conf";
  const copyUser = `sed -e 's/default_user/username/' -e 's/default_pass/password/' ${userFile} >> ${adminConf}`;
  return [
    `cp /tmp/erlang-cookie-secret/.erlang.cookie ${cookie} && chmod 600 ${cookie}`,
    "cp /tmp/rabbitmq-plugins/enabled_plugins /operator/enabled_plugins",
    `echo '[default]' > ${adminConf} && ${copyUser} && chmod 600 ${adminConf}`,
    `sleep ${spec.delayStartSeconds}`,
  ].join(" ; ");
}

export function setupContainer(manifest: RabbitmqManifest, image: string): V1Container {
  const small = { cpu: "20m", memory: "64Mi" };
  return {
    name: SETUP_CONTAINER,
    image,
    command: ["sh", "-c", setupScript(manifest)],
    resources: { limits: small, requests: small },
    volumeMounts: setupMounts(manifest),
    securityContext: RESTRICTED,
  };
}
