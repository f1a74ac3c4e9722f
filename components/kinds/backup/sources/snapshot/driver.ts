import type { Driver, Setting } from "../driver.ts";
import { objectDriver } from "../objects.ts";

export interface SnapshotStatus {
  readyToUse?: boolean;
  restoreSize?: string;
  error?: { message?: string };
}

export function snapshotDriver(setting: Setting<"snapshot">): Driver {
  return objectDriver(setting, {
    template: setting.config.driver.template,
    read(object) {
      const { readyToUse, restoreSize, error } = (object.status ?? {}) as SnapshotStatus;
      // An error is not final: the controller tries again and clears it.
      return readyToUse ? { phase: "Succeeded", detail: restoreSize } : { phase: "Unfinished", detail: error?.message };
    },
  });
}
