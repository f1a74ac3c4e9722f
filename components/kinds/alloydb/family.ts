/** How a cluster, its instances and users, and its secondaries stand to each other. Pure. */
import { sortBy } from "es-toolkit/array";
import type { Manifest } from "../../core/format.ts";
import { API_VERSION, clusterIn } from "./names.ts";
import type { AlloyManifest } from "./schema/index.ts";
import { resolve, type Resolved } from "./wanted.ts";

const KINDS = ["AlloyDBCluster", "AlloyDBInstance", "AlloyDBUser"];
const RESOLVED = new WeakMap<readonly Manifest[], Resolved[]>();

/** Every AlloyDB manifest of the input. */
export function membersOf(all: readonly Manifest[]): Resolved[] {
  if (!RESOLVED.has(all)) {
    const ours = all.filter(
      (each): each is AlloyManifest => each.apiVersion === API_VERSION && KINDS.includes(each.kind),
    );
    RESOLVED.set(
      all,
      ours.map((manifest) => resolve(manifest, all)),
    );
  }
  return RESOLVED.get(all)!;
}

export function memberNamed(name: string | undefined, all: readonly Manifest[]): Resolved | undefined {
  return membersOf(all).find((each) => each.name === name);
}

export function instancesOf(cluster: string, all: readonly Manifest[]): Resolved[] {
  return membersOf(all).filter(({ sort, name }) => sort === "instance" && clusterIn(name) === cluster);
}

export const isPool = ({ body }: Pick<Resolved, "body">) => body.instanceType === "READ_POOL";

/** The PRIMARY instance, or in a secondary cluster the SECONDARY one. */
export function leadersOf(cluster: string, all: readonly Manifest[]): Resolved[] {
  return instancesOf(cluster, all).filter((each) => !isPool(each));
}

export function primaryOf(cluster: Pick<Resolved, "body"> | undefined): string | undefined {
  return (cluster?.body.secondaryConfig as { primaryClusterName?: string } | undefined)?.primaryClusterName;
}

/** What must be running before Google will create it. */
export function prerequisitesOf(member: Resolved, all: readonly Manifest[]): Resolved[] {
  const restoredFrom = (member.body.restoreContinuousBackupSource as { cluster: string } | undefined)?.cluster;
  const base = member.sort === "cluster" ? (primaryOf(member) ?? restoredFrom) : clusterIn(member.name);
  const isLeader = member.sort === "instance" && !isPool(member);
  return [memberNamed(base, all) ?? [], base && !isLeader ? leadersOf(base, all) : []].flat();
}

/** Google rejects operations that overlap in a cluster or among its secondaries, so they get one order. */
export function predecessorsOf({ name }: Resolved, all: readonly Manifest[]): Resolved[] {
  const clusters = new Map(membersOf(all).map((each) => [each.name, each]));
  const rootOf = (of: string) => primaryOf(clusters.get(clusterIn(of))) ?? clusterIn(of);
  const root = rootOf(name);
  const line = sortBy(
    membersOf(all).filter((each) => rootOf(each.name) === root),
    [
      (each) => (clusterIn(each.name) === root ? "" : clusterIn(each.name)),
      (each) => ["cluster", "instance", "user"].indexOf(each.sort) * 2 + Number(isPool(each)),
      "name",
    ],
  );
  return line.slice(
    0,
    line.findIndex((each) => each.name === name),
  );
}
