/** Stand-ins for a CSI driver's snapshots, and for the part of El Carro that moves a Backup through its phases. */
import { mkdir, rm } from "node:fs/promises";
import { resolve } from "node:path";
import type { V1PersistentVolume } from "@kubernetes/client-node";
import pRetry from "p-retry";
import type { Cluster } from "../../components/core/cluster.ts";
import { type KubeObject, type Live, refOf } from "../../components/core/objects.ts";
import { ClusterClient } from "../../components/kubernetes/client/cluster.ts";
import { type Claim, CLAIMS, sizeOf } from "../../components/kubernetes/workloads/claims.ts";
import { run } from "../programs.ts";

const SNAPSHOTS = { apiVersion: "snapshot.storage.k8s.io/v1", kind: "VolumeSnapshot" };
const BACKUPS = { apiVersion: "oracle.db.anthosapis.com/v1alpha1", kind: "Backup" };
/** Set to `Failed` or `InProgress`, it is the phase in which a Backup ends. */
export const OUTCOME_LABEL = "sandbox.holdfast.dev/outcome";

interface Snapshot {
  spec: { source: { persistentVolumeClaimName?: string } };
  status?: { readyToUse?: boolean; error?: { message: string } };
}

const text = { type: "string" };
const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const SNAPSHOT_SPEC = {
  type: "object",
  required: ["source"],
  properties: {
    source: { type: "object", properties: { persistentVolumeClaimName: text, volumeSnapshotContentName: text } },
    volumeSnapshotClassName: { ...text, minLength: 1 },
  },
};

/** `status` is no subresource here, so that a plain patch can write it. */
function definitionOf({ apiVersion, kind }: typeof SNAPSHOTS, spec: object): KubeObject {
  const [group, name] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: "object", properties: { spec, status: anything } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}

const folderOf = ({ metadata }: Live) => resolve("snapshots", metadata.uid);

export class BackupControllers {
  readonly #cluster: Cluster;
  readonly #folders = new Set<string>();

  private constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  static async install(kubeconfig: string): Promise<BackupControllers> {
    const installer = new ClusterClient({ kubeconfig });
    for (const definition of [definitionOf(SNAPSHOTS, SNAPSHOT_SPEC), definitionOf(BACKUPS, anything)])
      await installer.create(definition);
    // A client remembers what is not served, so each try has a new one.
    async function served(): Promise<Cluster> {
      const cluster = new ClusterClient({ kubeconfig });
      if ((await cluster.resourceOf(SNAPSHOTS)) && (await cluster.resourceOf(BACKUPS))) return cluster;
      throw new Error("The stand-ins' kinds are not served.");
    }
    return new BackupControllers(await pRetry(served, { factor: 1, minTimeout: 200, retries: 300 }));
  }

  async reconcile(): Promise<void> {
    for (const backup of await this.#cluster.list<{ status?: { phase: string } }>(BACKUPS)) {
      const next: Partial<Record<string, string>> = {
        "": "Pending",
        Pending: "InProgress",
        InProgress: backup.metadata.labels?.[OUTCOME_LABEL] ?? "Succeeded",
      };
      const phase = next[backup.status?.phase ?? ""];
      if (phase && phase !== backup.status?.phase) await this.#cluster.patch(refOf(backup), { status: { phase } });
    }
    const snapshots = await this.#cluster.list<Snapshot>(SNAPSHOTS);
    for (const snapshot of snapshots) if (!snapshot.status?.readyToUse) await this.#take(snapshot);
    for (const folder of this.#folders.difference(new Set(snapshots.map(folderOf)))) {
      await rm(folder, { recursive: true, force: true });
      this.#folders.delete(folder);
    }
  }

  /** Fills a new volume's folder. Throws while the snapshot is missing or not ready. */
  async restore(snapshot: { name: string; namespace: string }, folder: string): Promise<void> {
    const found = await this.#cluster.get<Snapshot>({ ...SNAPSHOTS, ...snapshot });
    if (!found?.status?.readyToUse) throw new Error(`The snapshot ${snapshot.name} is not ready.`);
    await run("cp", ["-a", `${folderOf(found)}/.`, folder]);
  }

  async #take(snapshot: Live<Snapshot>): Promise<void> {
    const { namespace } = snapshot.metadata;
    const name = snapshot.spec.source.persistentVolumeClaimName ?? "-";
    const claim: Claim | undefined = await this.#cluster.get({ ...CLAIMS, namespace, name });
    const volume = await this.#cluster.get<V1PersistentVolume>({
      apiVersion: "v1",
      kind: "PersistentVolume",
      name: claim?.spec?.volumeName ?? "-",
    });
    const source = volume?.spec?.hostPath?.path;
    if (!claim || !source) {
      const error = { message: `the claim ${name} is not bound` };
      if (!snapshot.status) await this.#cluster.patch(refOf(snapshot), { status: { readyToUse: false, error } });
      return;
    }
    const folder = folderOf(snapshot);
    this.#folders.add(folder);
    await mkdir(folder, { recursive: true });
    // Unlike Node's own copy, it keeps each file's owner.
    await run("cp", ["-a", `${source}/.`, folder]);
    const status = {
      readyToUse: true,
      restoreSize: sizeOf(claim),
      creationTime: new Date().toISOString(),
      error: null,
    };
    await this.#cluster.patch(refOf(snapshot), { status });
  }
}
