import type { KubeObject, Live } from "../../../../core/objects.ts";
import { readField } from "../../field-path.ts";
import type { Stored } from "../../retention.ts";
import type { Finish, Template } from "../../runner-config.ts";
import type { Driver, Setting } from "../driver.ts";
import { objectDriver } from "../objects.ts";

export const EL_CARRO = "oracle.db.anthosapis.com/v1alpha1";
export const EL_CARRO_FINISH: Finish = { fieldPath: "{.status.phase}", succeeded: ["Succeeded"], failed: ["Failed"] };

export function isElCarroBackup({ apiVersion, kind }: Pick<Template, "apiVersion" | "kind">): boolean {
  return apiVersion === EL_CARRO && kind === "Backup";
}

function gcsPathOf(object: KubeObject): string | undefined {
  return isElCarroBackup(object) ? (object.spec as { gcsPath?: string } | undefined)?.gcsPath : undefined;
}

/** El Carro erases a backup's whole path when it is deleted, so no two may share one. */
function withOwnPath(object: KubeObject): KubeObject {
  const [path, spec] = [gcsPathOf(object), object.spec as { mode?: string }];
  if (!path || spec.mode === "VerifyExists") return object;
  return { ...object, spec: { ...spec, gcsPath: `${path.replace(/\/+$/, "")}/${object.metadata.name}` } };
}

function textAt(object: Live, path: string): string | undefined {
  const value = readField(object, path) ?? "";
  return (typeof value === "string" ? value : JSON.stringify(value)) || undefined;
}

function phaseOf(value: string | undefined, { succeeded, failed }: Finish): Stored["phase"] {
  if (value === undefined) return "Unfinished";
  return failed?.includes(value) ? "Failed" : (succeeded?.includes(value) ?? true) ? "Succeeded" : "Unfinished";
}

export function resourceDriver(setting: Setting<"resource">): Driver {
  const { template, finish, datePath } = setting.config.driver;
  return objectDriver(setting, {
    template,
    fit: withOwnPath,
    read(object) {
      const value = finish && textAt(object, finish.fieldPath);
      const phase = finish ? phaseOf(value, finish) : "Unfinished";
      const path = gcsPathOf(object);
      const dated = datePath ? textAt(object, datePath) : object.metadata.creationTimestamp;
      return { phase, path, dated, detail: phase === "Succeeded" || phase === value ? path : value };
    },
  });
}
