/** A driver for backups that are objects, which some controller brings to an end. */
import { BACKUP_LABELS } from "../../../core/backups.ts";
import { alreadyExists } from "../../../core/errors.ts";
import { HoldfastError } from "../../../core/findings.ts";
import type { KubeObject, Live } from "../../../core/objects.ts";
import type { Stored } from "../retention.ts";
import type { Template } from "../runner-config.ts";
import type { Driver, Run, Setting } from "./driver.ts";

export interface ObjectRules {
  template: Template;
  read(object: Live): Pick<Stored, "phase" | "detail" | "path" | "dated">;
  /** Makes an object the run's own, beyond its name and labels. */
  fit?(object: KubeObject): KubeObject;
}

/** It has no owner, so nothing but retention ever deletes it. */
export function fromTemplate(template: Template, namespace: string, { name, labels }: Run): KubeObject {
  const { metadata } = template;
  return { ...template, metadata: { ...metadata, name, namespace, labels: { ...metadata?.labels, ...labels } } };
}

export function objectDriver(
  { api, config: { namespace, selector } }: Setting,
  { template, read, fit }: ObjectRules,
): Driver {
  const collection = { apiVersion: template.apiVersion, kind: template.kind, namespace };
  function toStored(object: Live): Stored {
    const { name, creationTimestamp: created, deletionTimestamp, labels = {} } = object.metadata;
    return {
      name,
      created,
      deleting: !!deletionTimestamp,
      run: labels[BACKUP_LABELS.run],
      origin: labels[BACKUP_LABELS.origin],
      ...read(object),
    };
  }
  return {
    async start(run) {
      const object = fromTemplate(template, namespace, run);
      await api.create(fit?.(object) ?? object).catch(alreadyExists);
    },
    async poll(name) {
      const object = await api.get({ ...collection, name });
      if (object && Object.entries(selector).some(([key, value]) => object.metadata.labels?.[key] !== value)) {
        throw new HoldfastError(`A ${template.kind} named ${name} exists that is not this schedule's.`);
      }
      return object && toStored(object);
    },
    list: async () => (await api.list(collection, selector)).map(toStored),
    delete: ({ name }) => api.delete({ ...collection, name }),
  };
}
