/**
 * Which manifest holds each thing in a cluster's brokers. A teardown deletes only what is entered as its own, so a
 * renamed manifest deletes nothing. It is a ConfigMap, because it must be at hand while the brokers are not.
 */
import { z } from "zod";
import type { Cluster } from "../kubernetes/cluster.ts";
import { absent, alreadyExists, ApiError } from "../kubernetes/errors.ts";
import { HoldfastError } from "../kubernetes/findings.ts";
import type { KubeObject, ObjectRef } from "../kubernetes/objects.ts";
import { type Place, refsOf } from "../rabbitmq/place.ts";

const LABELS = { "holdfast.dev/ledger": "topology" };

const holdingSchema = z.object({
  /** As `ownerFor` gives it. */
  by: z.string(),
  vhost: z.string().optional(),
  /** A digest of the settings that were last written, which tells drift from an edit. */
  applied: z.string().optional(),
});

export type Holding = z.infer<typeof holdingSchema>;

export function ledgerRefOf({ name, namespace }: Place): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: `${name}-topology`, namespace };
}

export function holdingIn(ledger: KubeObject | undefined, key: string): Holding | undefined {
  const text = (ledger?.data as Partial<Record<string, string>> | undefined)?.[key];
  try {
    return text === undefined ? undefined : holdingSchema.parse(JSON.parse(text));
  } catch {
    throw new HoldfastError(
      `The entry ${key} of ConfigMap ${ledger?.metadata.name} cannot be read. Delete that entry.`,
    );
  }
}

export function holdingsIn(ledger: KubeObject | undefined): (Holding & { key: string })[] {
  return Object.keys(ledger?.data ?? {}).map((key) => ({ ...holdingIn(ledger, key)!, key }));
}

/** Splits `project/stack/maker`. */
export function partsOfOwner(owner: string): { stack: string; maker: string } {
  const parts = owner.split("/");
  return { stack: parts.slice(0, 2).join("/"), maker: parts.slice(2).join("/") };
}

/** The keys that `owner` holds in any cluster that we may look at. */
export async function keysHeldBy(cluster: Cluster, owner: string, { namespace }: Place): Promise<string[]> {
  const collection = { apiVersion: "v1", kind: "ConfigMap" };
  const ledgers = await cluster.list(collection, LABELS).catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 403) return cluster.list({ ...collection, namespace }, LABELS);
    throw error;
  });
  return ledgers.flatMap(holdingsIn).flatMap(({ by, key }) => (by === owner ? key : []));
}

export async function enter(cluster: Cluster, place: Place, key: string, holding: Holding): Promise<void> {
  const { apiVersion, kind, ...ref } = ledgerRefOf(place);
  if (!(await cluster.get(ledgerRefOf(place)))) {
    // The cookie stays for as long as the brokers' data does, and so should this.
    const cookie = await cluster.get(refsOf(place).cookie);
    const ownerReferences = cookie && [
      { apiVersion, kind: cookie.kind, name: cookie.metadata.name, uid: cookie.metadata.uid },
    ];
    const metadata = { ...ref, labels: LABELS, ownerReferences };
    // Another manifest's step may be quicker.
    await cluster.create({ apiVersion, kind, metadata }).catch(alreadyExists);
  }
  await cluster.patch(ledgerRefOf(place), { data: { [key]: JSON.stringify(holding) } });
}

export async function strike(cluster: Cluster, place: Place, key: string): Promise<void> {
  await cluster.patch(ledgerRefOf(place), { data: { [key]: null } }).catch(absent);
}
