/** What a manifest takes from a Secret, such as a shovel's addresses. */
import { type Finding, refusal } from "../../core/findings.ts";
import { NOT_KNOWN } from "../../core/objects.ts";
import { secretRef } from "../../core/secrets.ts";
import { readSecret } from "../../kubernetes/objects/from-config.ts";
import type { Description, Lookup } from "./description.ts";
import type { BaseSpec, TopologyManifest } from "./schema.ts";

export async function readValues<Spec extends BaseSpec>(
  { reads }: Description<Spec>,
  { metadata, spec }: TopologyManifest<Spec>,
  lookup: Lookup,
): Promise<{ values?: Record<string, string>; findings: Finding[] }> {
  if (!reads) return { findings: [] };
  const { field, name, keys } = reads(spec);
  const { exists, values, fromConfig } = await readSecret(secretRef(metadata.namespace, name), lookup);
  const missing = lookup.openEnded ? [] : keys.filter((key) => !values[key] && !fromConfig.includes(key));
  const finding = exists
    ? refusal(["spec", field], `The Secret ${name} has no ${missing.join(" or ")}.`, "Add that key.")
    : refusal(["spec", field], `The Secret ${name} does not exist.`, "Create it, or add its manifest.");
  return {
    values: Object.fromEntries(keys.map((key) => [key, values[key] ?? NOT_KNOWN])),
    findings: missing.length > 0 ? [finding] : [],
  };
}
