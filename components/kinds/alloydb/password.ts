import { type Finding, refusal } from "../../core/findings.ts";
import type { Context } from "../../core/kind.ts";
import { secretRef, valuesOf } from "../../core/secrets.ts";
import { secretReferencesOf } from "../../kubernetes/objects/from-config.ts";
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
  const ref = secretRef(manifest.metadata.namespace, name);
  const declared = context.declared(ref);
  const isHidden =
    !!declared && !(key in valuesOf(declared)) && secretReferencesOf(declared).some((each) => each.key === key);
  const value = valuesOf(declared && !isHidden ? declared : await context.live(ref))[key];
  if (value) return { value, findings: [] };
  return {
    findings:
      isHidden || context.openEnded
        ? []
        : [refusal(field, `There is no Secret ${name} with a value for ${key}.`, "Add it.")],
  };
}
