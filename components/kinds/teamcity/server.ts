/** One node's HTTP interface. */
import { withTimeout } from "es-toolkit/promise";
import type { Cluster } from "../../core/cluster.ts";
import { reasonOf, unanswered } from "../../core/errors.ts";
import { HoldfastError } from "../../core/findings.ts";
import { TunnelAgent } from "../../kubernetes/client/tunnel.ts";
import { isReady, isRunning, isTerminating, type Pod } from "../../kubernetes/workloads/pods.ts";
import { listenerIn } from "./render/inspect.ts";
import { SERVER_CONTAINER } from "./render/names.ts";

const TIMEOUT_MS = 15_000;

export interface Call {
  method?: "GET" | "POST";
  authorization?: string;
}

export async function call(cluster: Cluster, pod: Pod, path: string, { method, authorization }: Call = {}) {
  const { name, namespace = "" } = pod.metadata;
  const { port, prefix, tls } = listenerIn(pod.spec);
  const agent = new TunnelAgent({
    open: () => cluster.forward({ namespace, pod: name }, port),
    tls,
  });
  const headers = authorization ? { authorization } : {};
  try {
    return await withTimeout(() => agent.exchange({ method, path: prefix + path, headers }), TIMEOUT_MS);
  } catch (error) {
    throw new HoldfastError(`TeamCity in pod ${name} does not answer (${reasonOf(error)}).`);
  } finally {
    agent.destroy();
  }
}

/**
 * `serving` takes users' requests. `holding` is up but does not: it is starting, or waits for a person. With the
 * default probes Kubernetes calls both of them ready.
 */
export type Stance = "serving" | "holding" | "down";

export async function stanceOf(cluster: Cluster, pod: Pod | undefined): Promise<Stance> {
  if (!pod || isTerminating(pod) || !isRunning(pod, SERVER_CONTAINER)) return "down";
  const status = (await call(cluster, pod, "/healthCheck/ready").catch(unanswered))?.status;
  return status === 200 ? "serving" : status === 503 ? "holding" : "down";
}

/** Serving, and in its Services' endpoints too. */
export async function takesTraffic(cluster: Cluster, pod: Pod | undefined): Promise<boolean> {
  return !!pod && isReady(pod) && (await stanceOf(cluster, pod)) === "serving";
}
