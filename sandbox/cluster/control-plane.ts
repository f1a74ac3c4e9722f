import { run } from "../programs.ts";
import { NODE_ADDRESS, SERVICE_RANGE } from "./addresses.ts";
import { CREDENTIALS } from "./credentials.ts";
import { daemon, waitFor } from "./supervise.ts";

const ETCD = "http://127.0.0.1:2379";

export function kubectl(kubeconfig: string, ...args: string[]): Promise<void> {
  return run("kubectl", ["--kubeconfig", kubeconfig, "--request-timeout=10s", ...args]);
}

export function apiServerFlags(port: number) {
  return {
    "etcd-servers": ETCD,
    "secure-port": port,
    "advertise-address": NODE_ADDRESS,
    "service-cluster-ip-range": SERVICE_RANGE,
    "tls-cert-file": CREDENTIALS.certificate,
    "tls-private-key-file": CREDENTIALS.key,
    "token-auth-file": CREDENTIALS.tokens,
    "authorization-mode": "RBAC",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": CREDENTIALS.serviceAccountKey,
    "service-account-signing-key-file": CREDENTIALS.serviceAccountKey,
    "kubelet-preferred-address-types": "InternalIP",
    "disable-admission-plugins": "TaintNodesByCondition", // Only the node lifecycle controller lifts its taint.
  };
}

export async function startControlPlane(kubeconfig: string, port: number): Promise<void> {
  daemon("etcd", {
    "data-dir": "etcd",
    "listen-client-urls": ETCD,
    "advertise-client-urls": ETCD,
    "unsafe-no-fsync": true, // The data does not outlive the process.
    "election-timeout": 500,
    "log-level": "error",
  });
  daemon("kube-apiserver", apiServerFlags(port));
  await waitFor("the API server", () => kubectl(kubeconfig, "get", "--raw", "/readyz"));

  const alone = { kubeconfig, "leader-elect": false, "secure-port": 0 };
  daemon("kube-scheduler", alone);
  daemon("kube-controller-manager", {
    ...alone,
    // On an overloaded machine it would take a late heartbeat for a dead node, and mark every pod not ready.
    controllers: "*,-node-lifecycle-controller",
    "service-account-private-key-file": CREDENTIALS.serviceAccountKey,
    "root-ca-file": CREDENTIALS.certificate,
    "flex-volume-plugin-dir": "/var/lib/kubelet/volume-plugins",
    "pvclaimbinder-sync-period": "2s",
    "kube-api-qps": 200,
    "kube-api-burst": 400,
  });
}
