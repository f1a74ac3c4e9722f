/** Manifests that adopt what Google has with no difference. */
import { countBy } from "es-toolkit/array";
import get from "es-toolkit/compat/get";
import { omit, omitBy } from "es-toolkit/object";
import { digestOf } from "../../core/compare.ts";
import { HoldfastError } from "../../core/findings.ts";
import type { ExportRequest } from "../../core/kind.ts";
import type { KubeObject } from "../../core/objects.ts";
import type { JsonObject } from "../../kubernetes/schema/values.ts";
import { isNothing, writableIn } from "./fields.ts";
import { alloyDb, type Resource } from "./google/api.ts";
import { API_VERSION, clusterIn, ID, idIn } from "./names.ts";
import type { Sort } from "./wanted.ts";

const PLACE = /^projects\/([a-z][a-z0-9.:-]*)\/locations\/[a-z0-9-]+(\/clusters\/[a-z0-9-]+)?$/;
const KINDS = { cluster: "AlloyDBCluster", instance: "AlloyDBInstance", user: "AlloyDBUser" };
const OWNERSHIP_LABEL = /^(goog-|managed-by-cnrm$|cnrm-lease-)/;
const GOOGLES_USER = /^(postgres|alloydb[a-z]+)$/;

export interface Found {
  sort: Sort;
  live: Resource;
}

export async function exportFrom(parent: string, { config, namespace, leftOut }: ExportRequest): Promise<KubeObject[]> {
  const [, project, one] = PLACE.exec(parent) ?? [];
  if (!project)
    throw new HoldfastError("--from takes projects/P/locations/L, with the project's id, and optionally /clusters/C.");
  const api = alloyDb(config);
  const found: Found[] = [];
  for (const cluster of one ? [(await api.get(parent)) ?? []].flat() : await api.list(parent, "clusters")) {
    if (get(cluster, "pscConfig.pscEnabled")) {
      leftOut(`${cluster.name} is left out: a manifest cannot describe Private Service Connect.`);
      continue;
    }
    const instances = await api.list(cluster.name, "instances");
    const users = instances.some(({ instanceType }) => instanceType === "PRIMARY")
      ? await api.list(cluster.name, "users")
      : [];
    found.push(
      { sort: "cluster", live: cluster },
      ...instances.map((live): Found => ({ sort: "instance", live })),
      ...users.filter(({ name }) => !GOOGLES_USER.test(idIn(name))).map((live): Found => ({ sort: "user", live })),
    );
  }
  return manifestsOf(found, project, namespace);
}

/** Pure. `project` is the id, where Google's own names may have the number. */
export function manifestsOf(found: Found[], project: string, namespace?: string): KubeObject[] {
  const withId = (name: string) => name.replace(/^projects\/\d+\//, `projects/${project}/`);
  const uses = countBy(found, ({ sort, live }) => `${sort}/${idIn(live.name)}`);
  return found.map(({ sort, live }) => {
    const [name, id] = [withId(live.name), idIn(live.name)];
    const labels = omitBy(live.labels ?? {}, (_value, key) => OWNERSHIP_LABEL.test(key));
    const isUsable = ID.test(id) && uses[`${sort}/${id}`] === 1;
    const own = isUsable
      ? id
      : `${id
          .toLowerCase()
          .replaceAll(/[^a-z0-9]+/g, "-")
          .replace(/^-/, "")}-${digestOf(name).slice(0, 6)}`;
    const fields = writableIn(sort, live);
    const clusterRef = { external: clusterIn(name) };
    const spec = {
      cluster: () => ({
        projectRef: { external: project },
        location: name.split("/")[3],
        ...clusterSpec(fields, live, withId),
      }),
      instance: () => ({
        clusterRef,
        instanceTypeRef: { external: live.instanceType },
        ...instanceSpec(fields),
        annotations: live.annotations,
      }),
      user: () => ({ clusterRef, userType: live.userType, ...fields }),
    }[sort]();
    const metadata = { name: own, namespace, labels: Object.keys(labels).length > 0 ? labels : undefined };
    const manifest = {
      apiVersion: API_VERSION,
      kind: KINDS[sort],
      metadata,
      spec: { resourceID: id, ...omitBy(spec, isNothing) },
    };
    return JSON.parse(JSON.stringify(manifest)) as KubeObject;
  });
}

function clusterSpec(fields: JsonObject, live: Resource, withId: (name: string) => string): JsonObject {
  function withKey(block: unknown): JsonObject {
    const external = get(block, "encryptionConfig.kmsKeyName") as string | undefined;
    return { ...(block as object), encryptionConfig: external && { kmsKeyNameRef: { external } } };
  }
  const { network, allocatedIpRange } = (fields.networkConfig ?? {}) as JsonObject;
  const primary = get(live, "secondaryConfig.primaryClusterName") as string | undefined;
  return {
    ...fields,
    encryptionConfig: withKey(live).encryptionConfig,
    dataplexConfig: fields.dataplexConfig && { enabled: false, ...fields.dataplexConfig },
    // Its number is kept, since a shared network is in another project.
    networkConfig: { networkRef: { external: network }, allocatedIpRange },
    secondaryConfig: primary && { primaryClusterNameRef: { external: withId(primary) } },
    automatedBackupPolicy: fields.automatedBackupPolicy && { enabled: false, ...withKey(fields.automatedBackupPolicy) },
    continuousBackupConfig: fields.continuousBackupConfig && {
      enabled: false,
      ...withKey(fields.continuousBackupConfig),
    },
  };
}

function instanceSpec(fields: JsonObject): JsonObject {
  const block = (field: string, ...unwanted: string[]) => omit((fields[field] ?? {}) as JsonObject, unwanted);
  const observes = get(fields, "observabilityConfig.enabled");
  return {
    ...fields,
    availabilityType: fields.readPoolConfig ? undefined : fields.availabilityType,
    networkConfig: block("networkConfig", "allocatedIpRangeOverride"),
    queryInsightsConfig: observes ? undefined : fields.queryInsightsConfig,
    observabilityConfig: observes ? block("observabilityConfig", "trackWaitEventTypes") : undefined,
  };
}
