import type { V1StatefulSet } from "@kubernetes/client-node";
import type { Cluster } from "../../kubernetes/client/cluster.ts";
import type { Finding } from "../../core/findings.ts";
import type { Child } from "../../core/kind.ts";
import type { StatefulSet } from "../../kubernetes/workloads/statefulsets.ts";
import { keeperOf, type LiveNode, checkpoint, type Checkpoint, type Place, placeOf, readNode } from "./names.ts";
import type { NodeSet } from "./render/index.ts";
import { identityLabelsOf, replicaNameOf, ROLE_LABEL } from "./render/names.ts";
import type { TeamCityManifest } from "./schema/index.ts";
import { type Stance, stanceOf } from "./server.ts";

export type SeenNode = LiveNode & { stance: Stance };

/** A node's StatefulSet as it is to be applied. */
export interface PlannedNode {
  live: SeenNode;
  child: Child & { object: NodeSet };
  /** Its pod is about to be replaced. */
  restarts: boolean;
  recreated: boolean;
  findings: Finding[];
}

export interface Observed {
  place: Place;
  /** The manifest's nodes, main first. */
  nodes: [SeenNode, ...SeenNode[]];
  /** Every StatefulSet that calls itself this server's main node, whatever its name. */
  mains: StatefulSet[];
  /** The temporary read-only node of an upgrade. */
  replica: LiveNode;
  checkpoint: Checkpoint;
}

export async function observe(manifest: TeamCityManifest, cluster: Cluster): Promise<Observed> {
  const place = placeOf(manifest);
  async function see(name: string): Promise<SeenNode> {
    const node = await readNode(cluster, place, name);
    return { ...node, stance: await stanceOf(cluster, node.pod) };
  }
  const sets = { apiVersion: "apps/v1", kind: "StatefulSet", namespace: place.namespace };
  const [main, secondaries, mains, replica, remembered] = await Promise.all([
    see(place.main),
    Promise.all(manifest.spec.secondaryNodes.map(({ name }) => see(name))),
    cluster.list<V1StatefulSet>(sets, { ...identityLabelsOf(manifest.metadata.name), [ROLE_LABEL]: "main" }),
    readNode(cluster, place, replicaNameOf(place.main)),
    checkpoint.read(cluster, keeperOf(place)),
  ]);
  return { place, nodes: [main, ...secondaries], mains, replica, checkpoint: remembered };
}
