/** The URL by which clients reach a cluster. Pure. */
import type { V1Service } from "@kubernetes/client-node";
import type { KubeObject, NamespacedName } from "../../core/objects.ts";

/** It has no path, and so leads to the vhost `/`. Where the client Service has a port for TLS, it uses that. */
export function amqpUrlOf(
  { name, namespace }: NamespacedName,
  service: KubeObject | undefined,
  username: string,
  password: string,
): string {
  const tls = (service as V1Service | undefined)?.spec?.ports?.find((port) => port.name === "amqps");
  const plain = (service as V1Service | undefined)?.spec?.ports?.find((port) => port.name === "amqp");
  const login = [username, password].map((part) => encodeURIComponent(part.toWellFormed())).join(":");
  return `${tls ? "amqps" : "amqp"}://${login}@${name}.${namespace}.svc:${(tls ?? plain)?.port ?? 5672}`;
}
