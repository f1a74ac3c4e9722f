/** What a cluster's steps must remember. */
import { z } from "zod";
import type { Cluster } from "../../core/cluster.ts";
import type { NamespacedName } from "../../core/objects.ts";
import { defineCheckpoint } from "../../kubernetes/client/checkpoint.ts";
import { refsOf } from "./names.ts";

const checkpointSchema = z.object({
  /** Set from before the first pod until the feature flags are on. Enabling them cannot be undone, so it is never guessed. */
  fresh: z.boolean(),
  /** The StatefulSet's revision, the node count, the image and its version when the brokers were last all ready. */
  revision: z.string(),
  members: z.number(),
  image: z.string(),
  version: z.string(),
  plugins: z.array(z.string()),
  /** A digest of the certificates that the brokers have loaded. */
  certificates: z.string(),
  /** The image on which all feature flags were last enabled. */
  flagsEnabledOn: z.string(),
  /** The node count that queues were last grown to. */
  grownTo: z.number(),
  username: z.string(),
  /** The last `rotate-password` value that was acted on. */
  rotation: z.string(),
  /** The broker may not have the Secret's password. */
  passwordPending: z.boolean(),
  /** The ordinal of a node that was emptied to be removed. Once the cluster has forgotten it, there is no way back. */
  leaving: z.number(),
});

export type Checkpoint = Partial<z.infer<typeof checkpointSchema>>;

const checkpoint = defineCheckpoint(checkpointSchema);

export const checkpointOf = checkpoint.of;

// It is kept on the cookie's Secret, which every cluster has, and which stays for as long as the claims do.
export function readCheckpoint(cluster: Cluster, rabbitmqName: NamespacedName): Promise<Checkpoint> {
  return checkpoint.read(cluster, refsOf(rabbitmqName).cookie);
}

export function writeCheckpoint(
  cluster: Cluster,
  rabbitmqName: NamespacedName,
  changes: Parameters<typeof checkpoint.write>[2],
): Promise<void> {
  return checkpoint.write(cluster, refsOf(rabbitmqName).cookie, changes);
}
