/** Decrypts what SOPS has encrypted, in memory. */
import { devNull } from "node:os";
import { omitBy, pickBy } from "es-toolkit/object";
import pLimit from "p-limit";
import { digestOf } from "../../core/compare.ts";
import type { KubeObject } from "../../core/objects.ts";
import { encodeValues, isSecret, valuesOf } from "../../core/secrets.ts";
import { isObject } from "../../kubernetes/schema/values.ts";
import { fileProblem, InvalidInput } from "../problems.ts";
import { CIPHERTEXT } from "../unfilled.ts";
import type { YamlDocument, YamlFile } from "../yaml/index.ts";
import { run } from "./programs.ts";

/** How a whole encrypted file shows its format. SOPS wraps any other in JSON. */
const FORMATS = Object.entries({
  binary: /^\{\s*"data":\s*"ENC\[[^"]*",\s*"sops":/,
  json: /^\s*\{[^]*"sops":/,
  dotenv: /^sops_mac=/m,
  ini: /^\[sops\]/m,
  yaml: /^sops:/m,
});

/** The service reads an environment often, and each decryption may be a call to a key service. */
const remembered = new Map<string, string>();
const MOST_REMEMBERED = 10_000;
const inTurn = pLimit(4);

export function isEncrypted({ value }: YamlDocument): boolean {
  return isObject(value) && isObject(value.sops) && "mac" in value.sops;
}

export async function decrypt({ documents, problems }: YamlFile): Promise<YamlFile> {
  if (!documents.some((each) => each.isGenerated || isEncrypted(each))) return { documents, problems };
  const results = await Promise.all(
    documents.map((each) =>
      (isEncrypted(each) ? decryptDocument(each) : decryptGenerated(each)).catch((error: unknown) => {
        if (error instanceof InvalidInput) return error;
        throw error;
      }),
    ),
  );
  return {
    documents: results.flatMap((each) => (each instanceof InvalidInput ? [] : each)),
    problems: [...problems, ...results.flatMap((each) => (each instanceof InvalidInput ? each.problems : []))],
  };
}

/** Like Flux it ignores the file's checksum, which Kustomize breaks. Each value has one of its own. */
async function sops(stdin: string, from: string, to: string, file: string): Promise<string> {
  const key = digestOf([stdin, from, to]);
  const fix = "Give this process its key, as with an absolute SOPS_AGE_KEY_FILE. holdfast needs sops 3.10 or later.";
  const output =
    remembered.get(key) ??
    (await inTurn(run, {
      program: "sops",
      args: [`--config=${devNull}`, "decrypt", "--ignore-mac", `--input-type=${from}`, `--output-type=${to}`],
      // A file names its own Vault, and must not have this process's token sent to any other.
      env: { SOPS_HC_VAULT_ALLOWLIST: process.env.VAULT_ADDR || "none", ...process.env },
      stdin,
      file,
      explain: (said) => fileProblem(file, `sops cannot decrypt this: ${said.replace(/ Recovery failed.*/, "")}`, fix),
    }));
  if (typeof output !== "string") throw new InvalidInput([output]);
  if (remembered.size >= MOST_REMEMBERED) remembered.clear();
  remembered.set(key, output);
  return output;
}

function stringsIn(value: unknown): string[] {
  return typeof value === "string"
    ? [value]
    : typeof value === "object"
      ? Object.values(value ?? {}).flatMap(stringsIn)
      : [];
}

async function decryptDocument({ value: encrypted, source }: YamlDocument): Promise<YamlDocument> {
  const value: unknown = JSON.parse(await sops(JSON.stringify(encrypted), "json", "json", source.file));
  const before = new Set(stringsIn(encrypted));
  return { value, source, secrets: stringsIn(value).filter((text) => !before.has(text)) };
}

/** A secretGenerator puts in each of its `files` whole, and its `envs` line by line. */
async function decryptGenerated(document: YamlDocument): Promise<YamlDocument> {
  const [secret, { file }] = [document.value as KubeObject, document.source];
  if (!document.isGenerated || !isSecret(secret)) return document;
  const given = valuesOf(secret) as Record<string, string>;
  const isLine = (text: string, key: string) =>
    "sops_mac" in given && (key.startsWith("sops_") || text.startsWith(CIPHERTEXT));
  const lines = Object.entries(pickBy(given, isLine)).map(([key, text]) => `${key}=${text}\n`);
  const values = (
    lines.length > 0 ? JSON.parse(await sops(lines.join(""), "dotenv", "json", file)) : {}
  ) as typeof given;
  for (const [key, text] of Object.entries(omitBy(given, isLine))) {
    const [format] = (text?.includes(CIPHERTEXT) && FORMATS.find(([, sign]) => sign.test(text))) || [];
    if (format) values[key] = await sops(text!, format, format, file);
  }
  if (Object.keys(values).length === 0) return document;
  const rest = omitBy(secret.data as typeof given, (_text, key) => isLine(given[key]!, key));
  return {
    ...document,
    value: { ...secret, data: { ...rest, ...encodeValues(values) } },
    secrets: Object.values(values),
  };
}
