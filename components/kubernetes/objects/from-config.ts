/** A Secret's values can come from the stack's secret config, so that none need be committed. */
import { pick } from "es-toolkit/object";
import { fieldOfOption, optionOf } from "../../core/annotations.ts";
import { type Finding, refusal } from "../../core/findings.ts";
import type { Context } from "../../core/kind.ts";
import type { KubeObject, ObjectRef } from "../../core/objects.ts";
import { isSecret, valuesOf } from "../../core/secrets.ts";

export const FROM_CONFIG = "from-config";
const FIELD = fieldOfOption(FROM_CONFIG);
const ENTRY = /^([\w.-]+)\s*=\s*([\w-]+)$/;

function entriesOf(object: KubeObject): string[] {
  return (optionOf(object, FROM_CONFIG) ?? "")
    .split(/[,\n]/)
    .map((entry) => entry.trim())
    .filter(Boolean);
}

/** Each key of the Secret with the name under `holdfast:secrets` that gives its value. */
export function secretReferencesOf(object: KubeObject): { key: string; name: string }[] {
  return entriesOf(object).flatMap((entry) => {
    const [, key, name] = ENTRY.exec(entry) ?? [];
    return key && name ? { key, name } : [];
  });
}

export function checkSecretReferences(object: KubeObject): Finding[] {
  if (entriesOf(object).length === 0) return [];
  if (!isSecret(object)) return [refusal(FIELD, "Only a Secret can take values from the config.", "Remove this.")];
  if (!entriesOf(object).every((entry) => ENTRY.test(entry))) {
    return [
      refusal(FIELD, "This is not a list of key=name pairs.", 'Write it as "password=appPassword, token=apiToken".'),
    ];
  }
  return secretReferencesOf(object)
    .filter(({ key }) => key in valuesOf(object))
    .map(({ key }) => refusal(FIELD, `The key ${key} also has a value in the manifest.`, "Keep one of the two."));
}

export function guardSecretNames(object: KubeObject, available: string[], stack: string): Finding[] {
  return secretReferencesOf(object)
    .filter(({ name }) => !available.includes(name))
    .map(({ name }) =>
      refusal(
        FIELD,
        `The stack's config has no secret named ${name}.`,
        `Set it with \`pulumi config set --stack ${stack} --secret --path holdfast:secrets.${name}\`.`,
      ),
    );
}

export function fillSecrets(object: KubeObject, secrets: Record<string, string>): KubeObject {
  const values = secretReferencesOf(object).flatMap(({ key, name }) => (name in secrets ? [[key, secrets[name]]] : []));
  if (values.length === 0) return object;
  return { ...object, stringData: { ...(object.stringData as object), ...Object.fromEntries(values) } };
}

export interface ComingSecret {
  exists: boolean;
  values: Partial<Record<string, string>>;
  /** The keys that the config fills. Where that cannot be decrypted, as in `status`, they have their live values. */
  fromConfig: string[];
}

/** A Secret as it will be once the environment is applied. */
export async function readSecret(ref: ObjectRef, lookup: Pick<Context, "live" | "declared">): Promise<ComingSecret> {
  const [declared, live] = [lookup.declared(ref), await lookup.live(ref)];
  const fromConfig = declared ? secretReferencesOf(declared).map(({ key }) => key) : [];
  const values = { ...pick(valuesOf(live), fromConfig), ...valuesOf(declared ?? live) };
  return { exists: !!(declared ?? live), values, fromConfig };
}
