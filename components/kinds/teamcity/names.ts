/** Where a server's objects are, and what its steps remember. */
import { z } from "zod";
import { CLAIMS } from "../../kubernetes/workloads/claims.ts";
import type { Cluster } from "../../kubernetes/client/cluster.ts";
import { defineMemory } from "../../kubernetes/client/checkpoint.ts";
import type { ObjectRef } from "../../core/objects.ts";
import type { Pod } from "../../kubernetes/workloads/pods.ts";
import type { StatefulSet } from "../../kubernetes/workloads/statefulsets.ts";
import type { TeamCityManifest } from "./schema/index.ts";

export const placeSchema = z.object({ namespace: z.string(), main: z.string(), dataClaim: z.string() });
export type Place = z.infer<typeof placeSchema>;

export function placeOf({ metadata: { namespace = "default" }, spec }: TeamCityManifest): Place {
  return { namespace, main: spec.mainNode.name, dataClaim: spec.dataDirVolumeClaim.name };
}

export function setRef({ namespace }: Place, node: string): ObjectRef {
  return { apiVersion: "apps/v1", kind: "StatefulSet", namespace, name: node };
}

export function keeperOf({ namespace, dataClaim }: Place): ObjectRef {
  return { ...CLAIMS, namespace, name: dataClaim };
}

/** A node as Kubernetes has it. Either half can exist without the other. */
export interface LiveNode {
  name: string;
  set?: StatefulSet;
  pod?: Pod;
}

export async function readNode(cluster: Cluster, place: Place, name: string): Promise<LiveNode> {
  const pod = { apiVersion: "v1", kind: "Pod", namespace: place.namespace, name: `${name}-0` };
  const [set, running] = await Promise.all([cluster.get(setRef(place, name)), cluster.get(pod)]);
  return { name, set, pod: running };
}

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
export const checkpoint = defineMemory(checkpointSchema);
