/** Refuses what another tool was meant to fill in, where it would otherwise be taken literally. Pure. */
import get from "es-toolkit/compat/get";
import { type FieldPath, type Finding, refusal } from "../core/findings.ts";
import { namesSecret, textsIn } from "../core/sensitive.ts";
import { isObject, type JsonObject } from "../kubernetes/schema/values.ts";

export const CIPHERTEXT = "ENC[AES256_GCM,";
const PLACEHOLDER = /\$\{([A-Za-z_]\w{0,99})(?:[:=/-][^}\n]{0,200})?\}/;
const HOST = /(host(name)?s?|dnsNames)$/i;
const NAME = /(name(space)?|url|uri|image|domain|server|address|endpoints?|user|source|destination|exchange|queue)$/i;
/** Flux's way to say that a manifest's `${…}` are its own. */
const SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute";

export function keepsPlaceholders(document: unknown): boolean {
  return ["annotations", "labels"].some((map) => get(document, ["metadata", map, SUBSTITUTE]) === "disabled");
}

export function checkEncrypted(document: JsonObject): Finding[] {
  const encrypted = [...textsIn(document)].find(({ text }) => text.startsWith(CIPHERTEXT));
  const message = "This is encrypted with SOPS, but lacks the `sops` section that decrypts it. It must not be applied.";
  return encrypted ? [refusal(encrypted.path, message, "Encrypt the whole manifest again with sops.")] : [];
}

/** A script, a ConfigMap or most of a custom resource may well be a template for its reader, and is left alone. */
export function checkPlaceholders(document: JsonObject, sort: "format" | "built-in" | "custom"): Finding[] {
  if (keepsPlaceholders(document)) return [];
  const literal: { path: FieldPath; text: string }[] = ["name", "namespace"].map((key) => ({
    path: ["metadata", key],
    text: String(get(document, ["metadata", key])),
  }));
  for (const field of document.kind === "Secret" && sort === "built-in" ? ["data", "stringData"] : []) {
    for (const [key, value] of Object.entries(isObject(document[field]) ? document[field] : {})) {
      const isEncoded = field === "data" && !PLACEHOLDER.test(String(value));
      const text = isEncoded ? Buffer.from(String(value), "base64").toString() : String(value);
      if (!text.trim().includes("\n")) literal.push({ path: [field, key], text });
    }
  }
  for (const { path, name: own, text } of textsIn(document.spec, ["spec"])) {
    if (!text.includes("${") || path.includes("command") || path.includes("args")) continue;
    const name = own || String(path.findLast((key) => typeof key === "string"));
    const isLogin = namesSecret(name) && (sort === "format" || path.includes("env"));
    const isName = HOST.test(name) || (sort !== "custom" && NAME.test(name));
    if (isLogin || (isName && !text.includes("\n"))) literal.push({ path, text });
    // RabbitMQ's config, whose other texts are for a shell or for Erlang. LDAP's patterns have variables of their own.
    for (const [, key = "", value = ""] of name === "additionalConfig" ? text.matchAll(/^\s*([\w.]+)\s*=(.*)$/gm) : [])
      if (namesSecret(key) || HOST.test(key) || NAME.test(key)) literal.push({ path, text: value });
  }
  return literal.flatMap(({ path, text }) => {
    const [, variable] = PLACEHOLDER.exec(text) ?? [];
    const message = `Nothing fills in \${${variable}}, so those very characters would be used.`;
    const fix = `Set holdfast:variables.${variable} in the stack's config. If they are meant, annotate it ${SUBSTITUTE}: disabled.`;
    return variable ? refusal(path, message, fix) : [];
  });
}
