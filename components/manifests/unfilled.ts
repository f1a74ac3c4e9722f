/** Refuses what another tool was meant to fill in, and what would otherwise be taken for the secret itself. Pure. */
import { type Finding, refusal } from "../core/findings.ts";
import type { Manifest } from "../core/format.ts";
import type { KubeObject } from "../core/objects.ts";
import { isSecret, valuesOf } from "../core/secrets.ts";
import { namesSecret, textsIn } from "../core/sensitive.ts";
import type { JsonObject } from "../kubernetes/schema/values.ts";

const PLACEHOLDER = /\$\{([A-Za-z_]\w{0,99})(?:[:=/-][^}\n]{0,200})?\}/;
const FROM_CONFIG = "keep it in the stack's config, and name it in a Secret's annotation holdfast.dev/from-config";

export function checkEncrypted(document: JsonObject): Finding[] {
  if (![...textsIn(document)].some(({ text }) => text.startsWith("ENC[AES256_GCM,"))) return [];
  const message = "This is encrypted with SOPS, which holdfast does not decrypt. Its ciphertext must not be applied.";
  return [refusal("sops" in document ? ["sops"] : [], message, `For each value, ${FROM_CONFIG}.`)];
}

/** A ConfigMap, a custom resource or a file in a Secret may well be a template for its reader, and is left alone. */
export function checkPlaceholders(manifest: Manifest, isOwnKind: boolean): Finding[] {
  const object = manifest as KubeObject;
  const inSecret = Object.entries(isSecret(object) ? valuesOf(object) : {}).flatMap(([key, text = ""]) => {
    const field = key in Object(object.stringData) ? "stringData" : "data";
    return text.trim().includes("\n") ? [] : { path: [field, key], text };
  });
  const inSpec = [...textsIn(object.spec, ["spec"])].flatMap(({ path, name, text }) => {
    if (path.includes("command") || path.includes("args") || !(isOwnKind || path.includes("env"))) return [];
    if (namesSecret(name)) return { path, text };
    // RabbitMQ's config, whose other texts are for a shell or for Erlang.
    const lines = name === "additionalConfig" ? [...text.matchAll(/^\s*([\w.]+)\s*=(.*)$/gm)] : [];
    return lines.flatMap(([, key = "", value = ""]) =>
      namesSecret(key) || key === "default_user" ? { path, text: value } : [],
    );
  });
  return [...inSecret, ...inSpec].flatMap(({ path, text }) => {
    const [, variable] = PLACEHOLDER.exec(text) ?? [];
    const message = `Nothing fills in \${${variable}}, so those very characters would become the login.`;
    return variable ? refusal(path, message, `Put in the value of ${variable}, or ${FROM_CONFIG}.`) : [];
  });
}
