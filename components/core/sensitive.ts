/** The one rule for what is secret, in state, plans, drift, errors and the service's records. */
import { mapValues } from "es-toolkit/object";
import { isPlainObject } from "es-toolkit/predicate";
import { attempt } from "es-toolkit/util";
import { concealsAny, MASK, maskConcealed } from "./concealed.ts";
import type { FieldPath } from "./findings.ts";

const NEW_MASK = "[new secret]";

const WORD = String.raw`token|passw|passphrase|secret|cookie|credential|(?:api|access|private|signing|encryption)[-_.]?key|(?<![a-z])(?:pass|pwd)(?![a-z])`;
const SECRET_NAME = new RegExp(WORD, "i");
/** `secretName` and `token_ttl` are about a secret, and hold none. */
const ABOUT = /(name|ref|file|path|dir|class|ttl|timeout|length|enabled|complexity)s?$/i;
/** A value is quoted, or follows a space and ends with its line, or is one word. */
const SETTING = new RegExp(
  String.raw`((?:${WORD})[\w.-]{0,40})(["']?[ \t]{0,80}(?:=|:(?=[ \t"'])))([ \t]*)("[^"\n]*"|'[^'\n]*'|(?<=[ \t])\S.*|\S+)`,
  "gi",
);
const IN_URL = /(:\/\/[^\s/:@]{0,200}:)([^\s/@]+)(?=@)/g;
const PRIVATE_KEY = /(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s)([^-]+)/g;
/** A switch, or a reference to a value that is kept elsewhere. */
const NO_VALUE = /^["']?(?:$|(?:true|false)["']?$|\$[({]|\$[A-Z_]+["']?$|\{\{|\[(?:new )?secret\])/;
/** Kubernetes shows these to everyone, and selects by them. */
const PUBLIC_MAPS = new Set(["labels", "matchLabels", "selector", "nodeSelector", "managedFields"]);

/** No value here is ever hidden. */
export function isPublicField(path: FieldPath): boolean {
  const isOption = path.at(-2) === "annotations" && String(path.at(-1)).includes("holdfast.dev/");
  const isIdentity = /^(apiVersion|kind|metadata,name(space)?)$/.test(path.join());
  return isOption || isIdentity || path.slice(0, -1).some((key) => PUBLIC_MAPS.has(String(key)));
}

export function namesSecret(name: string): boolean {
  return SECRET_NAME.test(name) && !ABOUT.test(name);
}

/** Masks each secret in a config file, a list of options, an address or a message, and keeps the rest readable. */
export function redact(given: string, maskOf: (secret: string) => string = () => MASK): string {
  const text = maskConcealed(given);
  const [, json] = /^\s*[[{]/.test(text) ? attempt((): unknown => JSON.parse(text)) : [];
  if (json) return secretsIn(json).length > 0 ? JSON.stringify(hiderOf(json)(json)) : text;
  const mask = (secret: string) => (NO_VALUE.test(secret) ? secret : maskOf(secret));
  return text
    .replaceAll(PRIVATE_KEY, (_all, start: string, secret: string) => `${start}${mask(secret)}\n`)
    .replaceAll(IN_URL, (_all, start: string, secret: string) => start + mask(secret))
    .replaceAll(SETTING, (all, key: string, sign: string, gap: string, secret: string) =>
      ABOUT.test(key) ? all : key + sign + gap + mask(secret),
    );
}

/** A string, and what names it: its key, the `name` beside a `value`, or the flag before an argument. */
export interface NamedText {
  path: FieldPath;
  name: string;
  text: string;
}

export function* textsIn(value: unknown, path: FieldPath = [], name = ""): Generator<NamedText> {
  if (typeof value === "string") yield { path, name, text: value };
  else if (Array.isArray(value)) {
    for (const [index, item] of value.entries())
      yield* textsIn(item, [...path, index], /^--[\w.-]+$/.exec(String(value[index - 1]))?.[0]);
  } else if (isPlainObject(value)) {
    const isAnnotation = path.at(-1) === "annotations";
    for (const [key, item] of Object.entries(value)) {
      if (PUBLIC_MAPS.has(key) || (isAnnotation && key.includes("holdfast.dev/"))) continue;
      const own = key !== "value" ? key : typeof value.name === "string" ? value.name : name;
      yield* textsIn(item, [...path, key], isAnnotation ? "" : own);
    }
  }
}

/** `whole` is a secret itself, where any other only holds one. */
function secretsIn(value: unknown): (NamedText & { whole: boolean })[] {
  return [...textsIn(value)].flatMap((each) => {
    const whole = namesSecret(each.name) && !NO_VALUE.test(each.text);
    return (whole || redact(each.text) !== each.text) && !isPublicField(each.path) ? { ...each, whole } : [];
  });
}

/** The strings of an object that are a secret or hold one. A Secret's own values are secret whatever they are named. */
export function secretPathsOf(value: unknown): FieldPath[] {
  return secretsIn(value).map(({ path }) => path);
}

/** The strings of an object that hold a decrypted value. */
export function concealedPathsOf(value: unknown): FieldPath[] {
  const texts = concealsAny() ? [...textsIn(value)] : [];
  return texts.flatMap(({ path, text }) => (maskConcealed(text) === text || isPublicField(path) ? [] : [path]));
}

/** Gives a function that makes any part of these objects fit to show. Given the part's former value, it marks what is new. */
export function hiderOf(...objects: unknown[]): (value: unknown, former?: unknown) => unknown {
  const secrets = new Set(objects.flatMap(secretsIn).flatMap(({ text, whole }) => (whole ? text : [])));
  return function hide(value, former?): unknown {
    if (Array.isArray(value)) return value.map((item) => hide(item));
    if (isPlainObject(value)) return mapValues(value, (item) => hide(item));
    if (typeof value !== "string") return value;
    const isNew = (secret: string) => typeof former === "string" && !former.includes(secret);
    return secrets.has(value) ? MASK : redact(value, (secret) => (isNew(secret) ? NEW_MASK : MASK));
  };
}
