import { chmod, mkdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CoreV1Api, KubeConfig, StorageV1Api } from "@kubernetes/client-node";
import { BackupControllers } from "../stand-ins/backup-controllers.ts";
import { STORAGE_CLASSES, type VolumeTask, volumeTasks } from "./volumes.ts";

const INTERVAL_MS = 500;

/** Creates the storage classes, then provisions, expands, snapshots and removes their volumes for as long as the sandbox lives. */
export async function startStorage(kubeconfig: string): Promise<void> {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  const [core, storage] = [config.makeApiClient(CoreV1Api), config.makeApiClient(StorageV1Api)];
  for (const body of STORAGE_CLASSES) await storage.createStorageClass({ body });

  const backups = await BackupControllers.install(kubeconfig);
  const root = resolve("volumes");
  const reconcile = async () => {
    const [classes, claims, volumes] = await Promise.all([
      storage.listStorageClass(),
      core.listPersistentVolumeClaimForAllNamespaces(),
      core.listPersistentVolume(),
    ]);
    for (const task of volumeTasks({ classes: classes.items, claims: claims.items, volumes: volumes.items }, root)) {
      await perform(task, join(root, task.name), core, backups).catch(report);
    }
    await backups.reconcile();
  };
  void (async () => {
    for (;;)
      await reconcile()
        .catch(report)
        .then(() => sleep(INTERVAL_MS));
  })();
}

/** The next round finds the same work and tries again. */
function report(error: unknown): void {
  console.error(`storage: ${String(error)}`);
}

async function perform(task: VolumeTask, folder: string, core: CoreV1Api, backups: BackupControllers): Promise<void> {
  switch (task.kind) {
    case "provision":
      await mkdir(folder, { recursive: true });
      if (task.snapshot) await backups.restore(task.snapshot, folder);
      await chmod(folder, 0o777); // The kubelet applies no fsGroup to a host path.
      await core.createPersistentVolume({ body: task.volume });
      return;
    case "expand": {
      const grow = (path: string) => [{ op: "replace", path, value: task.size }];
      await core.patchPersistentVolume({ name: task.name, body: grow("/spec/capacity/storage") });
      await core.patchNamespacedPersistentVolumeClaimStatus({ ...task.claim, body: grow("/status/capacity/storage") });
      return;
    }
    case "remove":
      await rm(folder, { recursive: true, force: true });
      await core.deletePersistentVolume({ name: task.name });
  }
}
