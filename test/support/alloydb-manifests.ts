import type { KubeObject, Metadata } from "../../components/core/objects.ts";
import { API_VERSION } from "../../components/kinds/alloydb/names.ts";

type Spec = Record<string, unknown>;

/** Manifests in one Google project. Each `spec` is laid over a valid one. */
export function manifestsIn(project: string) {
  const maker =
    (kind: string, base: (cluster: string) => Spec) =>
    (name: string, cluster: string, spec: Spec = {}, metadata: Partial<Metadata> = {}): KubeObject => ({
      apiVersion: API_VERSION,
      kind,
      metadata: { name, ...metadata },
      spec: { ...base(cluster), ...spec },
    });
  const place = (location: string) => ({
    projectRef: { external: project },
    location,
    networkConfig: { networkRef: { external: `projects/${project}/global/networks/default` } },
  });
  return {
    cluster: (name: string, spec?: Spec, metadata?: Partial<Metadata>) =>
      maker("AlloyDBCluster", place)(name, "europe-west1", spec, metadata),
    secondary: maker("AlloyDBCluster", (name) => ({
      ...place("europe-west4"),
      clusterType: "SECONDARY",
      secondaryConfig: { primaryClusterNameRef: { name } },
    })),
    instance: maker("AlloyDBInstance", (name) => ({ clusterRef: { name }, instanceTypeRef: { name } })),
    pool: maker("AlloyDBInstance", (name) => ({
      clusterRef: { name },
      instanceType: "READ_POOL",
      readPoolConfig: { nodeCount: 1 },
    })),
    user: maker("AlloyDBUser", (name) => ({ clusterRef: { name }, userType: "ALLOYDB_BUILT_IN" })),
  };
}
