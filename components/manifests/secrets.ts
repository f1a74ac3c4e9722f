/** Keeps what was decrypted secret, wherever it ends up. */
import { conceal, concealFields, maskConcealed } from "../core/concealed.ts";
import { type Finding, refusal } from "../core/findings.ts";
import type { KubeObject } from "../core/objects.ts";
import { isSecret } from "../core/secrets.ts";
import { isPublicField } from "../core/sensitive.ts";
import { isObject } from "../kubernetes/schema/values.ts";
import type { Filled } from "./variables.ts";
import type { YamlDocument } from "./yaml/index.ts";

/** What anyone can read of these. Kubernetes shows a manifest's metadata to all, so that is never hidden. */
export function clearTextOf(documents: YamlDocument[]): string {
  const clear = documents.map(({ value, secrets }) =>
    secrets && isObject(value) ? [value.apiVersion, value.kind, value.type, value.metadata] : value,
  );
  return JSON.stringify(clear).replaceAll("\\n", "\n");
}

export function concealDecrypted({ value, secrets = [] }: YamlDocument, clear: string): void {
  const object = value as KubeObject;
  if (!isObject(object)) return;
  const encoded = new Set(isSecret(object) && isObject(object.data) ? Object.values(object.data) : []);
  conceal(
    secrets.map((text) => (encoded.has(text) ? Buffer.from(text, "base64").toString() : text)),
    clear,
  );
  // A Secret's own values are hidden already.
  if (isSecret(object)) return;
  const own = clearTextOf([{ value, secrets } as YamlDocument]);
  concealFields(secrets.filter((text) => !own.includes(JSON.stringify(text))));
}

export function concealVariables({ value, secrets }: Filled, clear: string): void {
  const inSecret = isSecret(value as KubeObject);
  for (const { field, text, parts } of secrets) {
    conceal([...parts, ...(inSecret && field[0] === "data" ? [Buffer.from(text, "base64").toString()] : [])], clear);
    if (!inSecret && parts.some((part) => maskConcealed(text).includes(part))) concealFields([text]);
  }
}

export const IN_PUBLIC = [
  "A secret variable cannot be used here, since Kubernetes or Pulumi shows this to everyone.",
  "Use one that is no secret.",
] as const;

/** The annotations of a Secret, and of a kind that makes Secrets, are stored in clear. */
export function checkSecretVariables({ value, secrets }: Filled, isPlain: boolean): Finding[] {
  const mayAnnotate = isPlain && !isSecret(value as KubeObject);
  return secrets
    .filter(({ field }) => field.at(-1) !== "holdfast.dev/overrides")
    .filter(({ field }) => field.length === 0 || isPublicField(field) || (field[0] === "metadata" && !mayAnnotate))
    .map(({ field }) => refusal(field, ...IN_PUBLIC));
}
