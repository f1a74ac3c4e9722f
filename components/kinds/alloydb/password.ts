import { type Finding, refusal } from "../../core/findings.ts";
import type { Context } from "../../core/kind.ts";
import { secretRef } from "../../core/secrets.ts";
import { readSecret } from "../../kubernetes/objects/from-config.ts";
import type { AlloyManifest } from "./schema/index.ts";
import { passwordOf } from "./wanted.ts";

/** Gives no value and no finding for one that cannot be known here, such as one in the config of which `status` has no key. */
export async function readPassword(
  manifest: AlloyManifest,
  context: Context,
): Promise<{ value?: string; findings: Finding[] }> {
  const { source, field = [] } = passwordOf(manifest) ?? {};
  if (!source?.valueFrom) return { value: source?.value, findings: [] };
  const { name, key } = source.valueFrom.secretKeyRef;
  const { values, fromConfig } = await readSecret(secretRef(manifest.metadata.namespace, name), context);
  if (values[key]) return { value: values[key], findings: [] };
  return {
    findings:
      (fromConfig.includes(key) && values[key] === undefined) || context.openEnded
        ? []
        : [refusal(field, `There is no Secret ${name} with a value for ${key}.`, "Add it.")],
  };
}
