/** What Google would reject, found by holding a manifest against the others. */
import { sumBy } from "es-toolkit/math";
import { deletesData, fieldOfOption, isOn } from "../../../core/annotations.ts";
import { type Finding, refusal } from "../../../core/findings.ts";
import type { Manifest } from "../../../core/format.ts";
import { labelOf, refOf } from "../../../core/objects.ts";
import { instancesOf, isPool, leadersOf, memberNamed, primaryOf } from "../family.ts";
import { cpusOf, type Machine } from "../machines.ts";
import { clusterIn } from "../names.ts";
import type { Resolved } from "../wanted.ts";

const MOST_POOL_NODES = 20;

const label = ({ manifest }: Resolved) => labelOf(refOf(manifest));

export function* checkAmong(member: Resolved, all: readonly Manifest[]): Generator<Finding> {
  if (member.findings.length > 0) return yield* member.findings;
  if (member.sort === "cluster") return yield* checkCluster(member, all);
  const cluster = memberNamed(clusterIn(member.name), all);
  if (member.sort === "instance" && !isPool(member)) return yield* checkLeader(member, cluster, all);

  const field = ["spec", "clusterRef"];
  if (member.sort === "user" && primaryOf(cluster)) {
    yield refusal(field, "A secondary cluster takes its users from the primary.", "Name the primary cluster.");
  } else yield* needsLeader(cluster, field, all);
  const nodes = sumBy(
    instancesOf(clusterIn(member.name), all),
    ({ body }) => (body.readPoolConfig as { nodeCount: number } | undefined)?.nodeCount ?? 0,
  );
  if (isPool(member) && nodes > MOST_POOL_NODES) {
    yield refusal(
      ["spec", "readPoolConfig", "nodeCount"],
      `The cluster's read pools have ${nodes} nodes in all.`,
      `Keep to ${MOST_POOL_NODES}.`,
    );
  }
}

/** A cluster that is paused is only named here, so its instances may be managed elsewhere. */
function* needsLeader(cluster: Resolved | undefined, field: string[], all: readonly Manifest[]): Generator<Finding> {
  if (!cluster || isOn(cluster.manifest, "paused") || leadersOf(cluster.name, all).length > 0) return;
  yield refusal(
    field,
    `${label(cluster)} has no ${String(cluster.body.clusterType)} instance, and this needs one.`,
    "Add its manifest.",
  );
}

function* checkCluster(cluster: Resolved, all: readonly Manifest[]): Generator<Finding> {
  const field = ["spec", "secondaryConfig", "primaryClusterNameRef"];
  const primaryName = primaryOf(cluster);
  const primary = memberNamed(primaryName, all);
  if (primary && primaryOf(primary))
    yield refusal(field, `${label(primary)} is a secondary itself.`, "Name a primary cluster.");
  else yield* needsLeader(primary, field, all);

  const kept = instancesOf(cluster.name, all).find(
    ({ manifest, body }) => !deletesData(manifest) && body.instanceType !== "SECONDARY",
  );
  if (kept && deletesData(cluster.manifest)) {
    yield refusal(
      fieldOfOption("delete-data"),
      `${label(kept)} is to be kept, and cannot outlive its cluster.`,
      "Annotate that too.",
    );
  }
}

function* checkLeader(instance: Resolved, cluster: Resolved | undefined, all: readonly Manifest[]): Generator<Finding> {
  const field = ["spec", "instanceType"];
  const [type, clusterType] = [String(instance.body.instanceType), String(cluster?.body.clusterType)];
  const [first] = leadersOf(clusterIn(instance.name), all);
  if (first && first.name !== instance.name)
    yield refusal(
      field,
      `The cluster already has ${label(first)} as its ${type} instance.`,
      "Make this one a READ_POOL.",
    );
  if (cluster && type !== clusterType) {
    yield refusal(
      field,
      `A ${type} instance cannot be in a ${clusterType} cluster.`,
      "Use instanceTypeRef.name, which follows the cluster.",
    );
  }
  const [primary] = leadersOf(primaryOf(cluster) ?? "", all);
  const [own, theirs] = [instance, primary].map((each) =>
    cpusOf((each?.body.machineConfig as Machine | undefined) ?? {}),
  );
  if (primary && own && theirs && own !== theirs) {
    yield refusal(
      ["spec", "machineConfig"],
      `It has ${own} CPUs, and ${label(primary)} has ${theirs}.`,
      "Give a secondary the primary's machine.",
    );
  }
}
