/** The way to a broker that holdfast does not run, from a `connectionSecret`. */
import { once } from "node:events";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import type { V1Pod, V1Service } from "@kubernetes/client-node";
import type { Cluster } from "../../../core/cluster.ts";
import { unanswered } from "../../../core/errors.ts";
import { HoldfastError } from "../../../core/findings.ts";
import { isReady } from "../../../kubernetes/workloads/pods.ts";
import { type BrokerName, serviceOf, urlOf } from "../broker-name.ts";
import type { Endpoint } from "./management.ts";

export function endpointOf(cluster: Cluster, broker: BrokerName, values: Partial<Record<string, string>>): Endpoint {
  const { uri, username, password = "", "ca.crt": ca } = values;
  const url = urlOf(uri);
  if (!url || !username)
    throw new HoldfastError(
      "The Secret needs a username, and a uri for the management API such as https://host:15671.",
    );
  const [tls, host] = [url.protocol === "https:", url.hostname.replace(/^\[(.*)\]$/, "$1")];
  const port = Number(url.port || (tls ? 443 : 80));
  return {
    label: "that broker",
    open: () => open(cluster, serviceOf(uri, broker.namespace), host, port),
    host: url.host,
    tls,
    verify: { host, ca },
    prefix: url.pathname.replace(/\/+$/, ""),
    username,
    password,
  };
}

/** A Service's name means nothing outside the cluster, so one of its pods is reached through the API server. */
async function open(
  cluster: Cluster,
  service: ReturnType<typeof serviceOf>,
  host: string,
  port: number,
): Promise<Duplex> {
  // A public name such as `broker.example` looks like one too.
  const { spec } = (service && (await cluster.get<V1Service>(service).catch(unanswered))) || {};
  if (!service || !spec?.selector) {
    const socket = connect({ host, port });
    return once(socket, "connect").then(() => socket);
  }
  const { name, namespace } = service;
  const pod = (await cluster.list<V1Pod>({ apiVersion: "v1", kind: "Pod", namespace }, spec.selector)).find(isReady);
  if (!pod) throw new HoldfastError(`Service ${namespace}/${name} has no ready pod`);
  const { targetPort = port } = spec.ports?.find((each) => each.port === port) ?? {};
  const named = pod.spec?.containers.flatMap(({ ports = [] }) => ports).find((each) => each.name === targetPort);
  return cluster.forward({ namespace, pod: pod.metadata.name }, named?.containerPort ?? Number(targetPort));
}
