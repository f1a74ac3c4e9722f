import type { Manifest } from "../../../core/format.ts";
import type { Schedule } from "../schedule.ts";
import { EL_CARRO } from "../sources/resource/driver.ts";
import * as elCarro from "./el-carro.ts";
import { OWN_API_VERSION, type OwnManifest, ownSchedule } from "./own.ts";

/** The schedules of all three kinds among an environment's manifests. */
export function schedulesAmong(all: readonly Manifest[]): Schedule[] {
  return all.flatMap((manifest) => {
    switch (`${manifest.apiVersion} ${manifest.kind}`) {
      case `${OWN_API_VERSION} BackupSchedule`:
        return ownSchedule(manifest as OwnManifest, all);
      case `${EL_CARRO} BackupSchedule`:
        return elCarro.elCarroSchedule(manifest as elCarro.ElCarroScheduleManifest);
      case `${EL_CARRO} CronAnything`:
        return elCarro.cronAnythingSchedule(manifest as elCarro.CronAnythingManifest);
      default:
        return [];
    }
  });
}
