import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { stringify } from "yaml";
import { API_SERVICE_ADDRESS, CLUSTER_DOMAIN, CONTEXT, NODE_ADDRESS, NODE_NAME, POD_RANGE } from "./addresses.ts";
import { kubectl } from "./control-plane.ts";
import { RUNTIME_SOCKET } from "./runtime.ts";
import { daemon, waitFor } from "./supervise.ts";

const KUBELET_CONFIG = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  containerRuntimeEndpoint: `unix://${RUNTIME_SOCKET}`,
  clusterDNS: [NODE_ADDRESS],
  clusterDomain: CLUSTER_DOMAIN,
  resolvConf: "",
  volumePluginDir: "/var/lib/kubelet/volume-plugins",

  // Its port is reachable only inside the sandbox's network.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },

  // The host's cgroups, swap and disk are not the kubelet's to manage.
  featureGates: { KubeletInUserNamespace: true, KubeletCrashLoopBackOffMax: true },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  makeIPTablesUtilChains: false,
  oomScoreAdj: 0,
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  evictionHard: { "nodefs.available": "0%" },
  imageGCHighThresholdPercent: 100, // A collected image could never be pulled again.

  // Changed ConfigMaps and Secrets reach pods, and crashed containers restart, in seconds instead of minutes.
  syncFrequency: "3s",
  crashLoopBackOff: { maxContainerRestartPeriod: "10s" },
};

/** Resolves once a pod can be created, run, and reach Services. */
export async function startNode(kubeconfig: string): Promise<void> {
  await writeFile("kubelet.yaml", stringify(KUBELET_CONFIG));
  daemon("kubelet", { kubeconfig, config: "kubelet.yaml", "node-ip": NODE_ADDRESS });
  daemon("kube-proxy", {
    kubeconfig,
    "proxy-mode": "nftables",
    "cluster-cidr": POD_RANGE,
    // Zero leaves the host's setting as it is.
    "conntrack-max-per-core": 0,
    "conntrack-tcp-timeout-established": 0,
    "conntrack-tcp-timeout-close-wait": 0,
    "oom-score-adj": 0,
  });
  await waitFor("the node", () => kubectl(kubeconfig, "wait", "--for=condition=Ready", `node/${NODE_NAME}`));
  await waitFor("the controllers", () =>
    kubectl(kubeconfig, "get", "serviceaccount/default", "configmap/kube-root-ca.crt"),
  );
  await waitFor("Service addresses", async () => {
    const socket = connect(443, API_SERVICE_ADDRESS);
    await once(socket, "connect", { signal: AbortSignal.timeout(500) }).finally(() => socket.destroy());
  });
}

/** Also writes the resolver settings for commands that run inside the sandbox's network. */
export async function startDns(kubeconfig: string, resolvConf: string): Promise<void> {
  const corefile = `.:53 {
  kubernetes ${CLUSTER_DOMAIN} in-addr.arpa ip6.arpa {
    kubeconfig ${JSON.stringify(kubeconfig)} ${CONTEXT}
    pods insecure
    ttl 2
  }
}
`;
  await writeFile("Corefile", corefile);
  await writeFile(
    resolvConf,
    `nameserver ${NODE_ADDRESS}\nsearch svc.${CLUSTER_DOMAIN} ${CLUSTER_DOMAIN}\noptions ndots:5\n`,
  );
  daemon("coredns", { conf: "Corefile" });

  const resolver = new Resolver({ timeout: 500, tries: 1 });
  resolver.setServers([NODE_ADDRESS]);
  await waitFor("DNS", () => resolver.resolve4(`kubernetes.default.svc.${CLUSTER_DOMAIN}`));
}
