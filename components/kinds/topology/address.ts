/** How something in a broker is named: for the management API, for people and for other manifests. */
import { z } from "zod";
import { digestOf } from "../../core/compare.ts";
import { HoldfastError } from "../../core/findings.ts";
import type { NamespacedName, ObjectRef } from "../../core/objects.ts";

const name = z.string();

/** Teardowns keep an address in state, and keys derive from it, so its shape must not change. */
export const addressSchema = z.union([
  z.object({ type: z.enum(["vhost", "user"]), name }),
  z.object({ type: z.enum(["policy", "queue", "exchange", "permission"]), vhost: name, name }),
  z.object({
    type: z.literal("binding"),
    vhost: name,
    source: name,
    destinationType: z.enum(["queue", "exchange"]),
    destination: name,
    routingKey: z.string(),
    arguments: z.record(z.string(), z.unknown()),
  }),
]);

/** The `name` of a permission is its user's. */
export type Address = z.infer<typeof addressSchema>;
/** Of what has a name in a vhost. */
export type NamedAddress = Extract<Address, { vhost: string; name: string }>;
export type BindingAddress = Extract<Address, { type: "binding" }>;

export function vhostOf(address: Address): string | undefined {
  return "vhost" in address ? address.vhost : undefined;
}

/** A path below `/api`. */
export function path(...segments: string[]): string {
  // The server resolves these even when they are encoded, so the request would reach something else.
  const unsafe = segments.find((segment) => /^\.{0,2}$/.test(segment));
  if (unsafe !== undefined) throw new HoldfastError(`The management API cannot address the name "${unsafe}".`);
  return segments.map((segment) => `/${encodeURIComponent(segment)}`).join("");
}

/** For a binding, the path of all those between its two ends. */
export function pathOf(address: Address): string {
  if (address.type === "binding") {
    const { vhost, source, destinationType, destination } = address;
    return path("bindings", vhost, "e", source, destinationType === "queue" ? "q" : "e", destination);
  }
  const collection = address.type === "policy" ? "policies" : `${address.type}s`;
  return "vhost" in address ? path(collection, address.vhost, address.name) : path(collection, address.name);
}

export function labelOfAddress(address: Address): string {
  const vhost = vhostOf(address) ?? "/";
  return ownLabelOf(address) + (vhost === "/" ? "" : ` in vhost ${JSON.stringify(vhost)}`);
}

function ownLabelOf(address: Address): string {
  const quote = JSON.stringify;
  if (address.type === "permission") return `the permissions of user ${quote(address.name)}`;
  if (address.type !== "binding") return `${address.type} ${quote(address.name)}`;
  const { source, destinationType, destination, routingKey } = address;
  const entries = Object.entries(address.arguments).toSorted(([a], [b]) => (a < b ? -1 : 1));
  const details = [
    ...(routingKey ? [`key ${quote(routingKey)}`] : []),
    ...(entries.length > 0 ? [`arguments ${quote(Object.fromEntries(entries))}`] : []),
  ];
  const ends = `the binding from ${quote(source)} to ${destinationType} ${quote(destination)}`;
  return details.length > 0 ? `${ends} with ${details.join(" and ")}` : ends;
}

/** Part of Pulumi resource names and of the inventory. */
export function keyOfAddress(rabbitmqName: NamespacedName, address: Address): string {
  return digestOf([rabbitmqName, address]);
}

/** The name under which manifests provide and need it. No such object exists in Kubernetes. */
export function refOfAddress({ name, namespace }: NamespacedName, address: Address): ObjectRef {
  return {
    apiVersion: "holdfast.dev/v1",
    kind: labelOfAddress(address),
    name: `of RabbitmqCluster ${namespace}/${name}`,
  };
}

/** What must exist in the broker first. */
export function prerequisitesOf(address: Address): Address[] {
  if (!("vhost" in address)) return [];
  const { vhost } = address;
  const all: Address[] = [{ type: "vhost", name: vhost }];
  if (address.type === "permission") all.push({ type: "user", name: address.name });
  if (address.type === "binding") {
    all.push({ type: "exchange", vhost, name: address.source });
    all.push({ type: address.destinationType, vhost, name: address.destination });
  }
  return all.filter((each) => !isBuiltIn(each));
}

/** Every vhost is made with these exchanges, and they cannot be deleted. */
export function isBuiltIn(address: Address): boolean {
  return address.type === "exchange" && address.name.startsWith("amq.");
}
