/** What a server's steps must remember. */
import { z } from "zod";
import type { ObjectRef } from "../../core/objects.ts";
import { defineCheckpoint } from "../../kubernetes/client/checkpoint.ts";
import { CLAIMS } from "../../kubernetes/workloads/claims.ts";
import type { ServerNames } from "./names.ts";

const checkpointSchema = z.object({
  /** The image with which the main node last took requests. Unset until it has, which means that setup is pending. */
  served: z.string(),
  /** By node, the StatefulSet's revision when its rollout last finished. */
  revisions: z.record(z.string(), z.string()),
  /** The verified backup for a major upgrade that has not finished. */
  backup: z.string(),
});

export type Checkpoint = Partial<z.infer<typeof checkpointSchema>>;

/** It is kept on the data claim, so that it stays with the data and no namesake inherits it. */
export const checkpoint = defineCheckpoint(checkpointSchema);

export function keeperOf({ namespace, dataClaim }: ServerNames): ObjectRef {
  return { ...CLAIMS, namespace, name: dataClaim };
}
