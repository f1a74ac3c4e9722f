/** What a manifest asks of Google, in the API's own field names. Pure. */
import { uniq } from "es-toolkit/array";
import { omit, pickBy } from "es-toolkit/object";
import { type FieldPath, type Finding, refusal } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { JsonObject } from "../../kubernetes/schema/values.ts";
import { idOf, Resolver } from "./references.ts";
import type { Password, Reference } from "./schema/fields.ts";
import type { AlloyManifest, ClusterManifest, InstanceManifest, InstanceType } from "./schema/index.ts";

export type Sort = "cluster" | "instance" | "user";

export interface Wanted {
  sort: Sort;
  /** Its full name, with the project's id. */
  name: string;
  /** Only the fields that the manifest sets. It holds no password. */
  body: JsonObject;
}

export interface Resolved extends Wanted {
  manifest: AlloyManifest;
  findings: Finding[];
  /** The manifests that it names. */
  used: Manifest[];
}

export function resolve(manifest: AlloyManifest, all: readonly Manifest[]): Resolved {
  const resolver = new Resolver(manifest, all);
  const { sort, name, body } = wantedBy(manifest, resolver);
  const { findings, used } = resolver;
  return { sort, name, body: JSON.parse(JSON.stringify(body)) as JsonObject, manifest, findings, used };
}

function wantedBy(manifest: AlloyManifest, resolver: Resolver): Wanted {
  if (manifest.kind === "AlloyDBCluster") return clusterOf(manifest, resolver);
  const cluster = resolver.nameOf("AlloyDBCluster", manifest.spec.clusterRef, ["spec", "clusterRef"]);
  if (manifest.kind === "AlloyDBInstance") return instanceOf(manifest, cluster, resolver);
  const { userType, databaseRoles } = manifest.spec;
  // Google returns roles sorted, and gives an IAM user one if it has none.
  const roles = databaseRoles?.length === 0 && userType === "ALLOYDB_IAM_USER" ? undefined : databaseRoles;
  return {
    sort: "user",
    name: `${cluster}/users/${idOf(manifest)}`,
    body: { userType, databaseRoles: roles && uniq(roles).toSorted() },
  };
}

/** A prefixed label is Kubernetes' own business, and is not valid in Google. */
export function labelsOf({ metadata }: Manifest): Record<string, string> {
  return pickBy(metadata.labels ?? {}, (_value, key) => !key.includes("/")) as Record<string, string>;
}

export function passwordOf(manifest: AlloyManifest): { source: Password; field: FieldPath } | undefined {
  if (manifest.kind === "AlloyDBUser")
    return manifest.spec.password && { source: manifest.spec.password, field: ["spec", "password"] };
  const source = manifest.kind === "AlloyDBCluster" ? manifest.spec.initialUser?.password : undefined;
  return source && { source, field: ["spec", "initialUser", "password"] };
}

function clusterOf(manifest: ClusterManifest, resolver: Resolver): Wanted {
  const { spec } = manifest;
  const project = resolver.nameOf("Project", spec.projectRef, ["spec", "projectRef"]);
  const named = (kind: Parameters<Resolver["nameOf"]>[0], reference: Reference | undefined, ...field: string[]) =>
    reference && resolver.nameOf(kind, reference, ["spec", ...field], project);
  function keyIn(block: Pick<typeof spec, "encryptionConfig"> | undefined, ...field: string[]) {
    const kmsKeyName = named(
      "KMSCryptoKey",
      block?.encryptionConfig?.kmsKeyNameRef,
      ...field,
      "encryptionConfig",
      "kmsKeyNameRef",
    );
    return { encryptionConfig: kmsKeyName && { kmsKeyName } };
  }
  const {
    automatedBackupPolicy: automated,
    continuousBackupConfig: continuous,
    restoreContinuousBackupSource: moment,
  } = spec;
  const network =
    named("ComputeNetwork", spec.networkRef, "networkRef") ??
    named("ComputeNetwork", spec.networkConfig?.networkRef, "networkConfig", "networkRef");
  const primaryClusterName = named(
    "AlloyDBCluster",
    spec.secondaryConfig?.primaryClusterNameRef,
    "secondaryConfig",
    "primaryClusterNameRef",
  );
  const backupName = named(
    "AlloyDBBackup",
    spec.restoreBackupSource?.backupNameRef,
    "restoreBackupSource",
    "backupNameRef",
  );
  return {
    sort: "cluster",
    name: `projects/${project}/locations/${spec.location}/clusters/${idOf(manifest)}`,
    body: {
      ...omit(spec, ["resourceID", "projectRef", "location", "networkRef", "deletionPolicy"]),
      ...keyIn(spec),
      labels: labelsOf(manifest),
      initialUser: spec.initialUser && { user: spec.initialUser.user },
      networkConfig: { network, allocatedIpRange: spec.networkConfig?.allocatedIpRange },
      secondaryConfig: primaryClusterName && { primaryClusterName },
      automatedBackupPolicy: automated && { ...automated, ...keyIn(automated, "automatedBackupPolicy") },
      continuousBackupConfig: continuous && { ...continuous, ...keyIn(continuous, "continuousBackupConfig") },
      restoreBackupSource: backupName && { backupName },
      restoreContinuousBackupSource: moment && {
        cluster: named("AlloyDBCluster", moment.clusterRef, "restoreContinuousBackupSource", "clusterRef"),
        pointInTime: moment.pointInTime,
      },
    },
  };
}

function instanceOf(manifest: InstanceManifest, cluster: string, resolver: Resolver): Wanted {
  const { spec } = manifest;
  const instanceType = typeOf(spec, resolver);
  return {
    sort: "instance",
    name: `${cluster}/instances/${idOf(manifest)}`,
    body: {
      ...omit(spec, ["resourceID", "clusterRef", "instanceTypeRef"]),
      instanceType,
      availabilityType: instanceType === "READ_POOL" ? undefined : spec.availabilityType,
      labels: labelsOf(manifest),
      annotations: spec.annotations ?? {},
    },
  };
}

function typeOf(
  { instanceType, instanceTypeRef: ref }: InstanceManifest["spec"],
  resolver: Resolver,
): InstanceType | undefined {
  const field = ["spec", "instanceTypeRef"];
  const referred = ref && (ref.external ?? resolver.cluster(ref, field)?.spec.clusterType);
  if (instanceType && referred && instanceType !== referred) {
    resolver.findings.push(
      refusal(field, `This gives ${referred}, but instanceType is ${instanceType}.`, "Keep one of the two."),
    );
  }
  return instanceType ?? referred;
}
