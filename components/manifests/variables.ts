/** Fills in `${VAR}` as Flux does after a build, except that one without a value is left as it is. Pure. */
import { digestOf } from "../core/compare.ts";
import { type FieldPath, type Finding, refusal } from "../core/findings.ts";
import { isObject } from "../kubernetes/schema/values.ts";

export interface Variable {
  /** Missing for a secret that has not been decrypted. */
  value?: string;
  secret: boolean;
}
export type Variables = ReadonlyMap<string, Variable>;

const REFERENCE = /\$(\$?)\{([A-Za-z_]\w*)((?:[^\w}\n][^}\n]{0,500})?)\}/g;
const STAND_IN = /hfsecret[\da-f]{8}/;

/** It passes for a name, a host and base64 alike, so that the rest of its manifest can be checked. */
export function standInFor(name: string): string {
  return `hfsecret${digestOf(name).slice(0, 8)}`;
}

export function holdsStandIn(value: unknown): boolean {
  return STAND_IN.test(JSON.stringify(value ?? null));
}

export interface Filled {
  value: unknown;
  /** With nothing in the place of what was filled in or escaped, so that what is left can be found. */
  rest: unknown;
  /** The strings that became numbers or booleans, as they do under Flux. */
  retyped: { field: FieldPath; text: string }[];
  /** The strings that hold a secret, each with the secret parts. */
  secrets: { field: FieldPath; text: string; parts: string[] }[];
  findings: Finding[];
}

/** Nothing, for a form that is not supported. */
function expand(value: string, form: string): string | undefined {
  if (form === "") return value;
  const [, fallback] = /^(?::[-=]|=)(.*)$/.exec(form) ?? [];
  if (fallback !== undefined) return value || fallback;
  const [, start, length] = /^:(\d+)(?::(\d+))?$/.exec(form) ?? [];
  if (start) return value.slice(Number(start), length ? Number(start) + Number(length) : undefined);
  const [, all, from, to = ""] = /^\/(\/?)([^/#%][^/]*)(?:\/(.*))?$/.exec(form) ?? [];
  return from === undefined ? undefined : value[all ? "replaceAll" : "replace"](from, () => to);
}

function typed(text: string): unknown {
  if (/^(true|false)$/.test(text)) return text === "true";
  if (/^("[^"\\]*"|'[^']*')$/.test(text)) return text.slice(1, -1);
  return /^-?\d/.test(text) && String(Number(text)) === text ? Number(text) : text;
}

export function fillVariables(document: unknown, variables: Variables): Filled {
  const filled: Omit<Filled, "value" | "rest"> = { retyped: [], secrets: [], findings: [] };

  function fillText(written: string, field: FieldPath, isProbe: boolean): unknown {
    // A script has variables of its own, and its defaults are for those.
    const isScript =
      field.includes("command") || field.includes("args") || (field[0] === "data" && written.includes("\n"));
    const parts: string[] = [];
    const text = written.replaceAll(REFERENCE, (all, escape: string, name: string, form: string) => {
      const variable = variables.get(name);
      if (!escape && !variable && (isScript || !/^(:[-=]|=)/.test(form))) return all;
      if (isProbe) return "";
      if (escape) return all.slice(1);
      const value = expand(variable?.value ?? "", form);
      const fix = "Use ${VAR}, ${VAR:=default}, ${VAR:start:length} or ${VAR/old/new}, or escape it as $${VAR}.";
      if (value === undefined) filled.findings.push(refusal(field, `${name} is used in an unknown form.`, fix));
      if (!variable?.secret) return value ?? all;
      parts.push(variable.value === undefined ? standInFor(name) : (value ?? ""));
      return parts.at(-1)!;
    });
    if (parts.length > 0) filled.secrets.push({ field, text, parts });
    if (isProbe || parts.length > 0 || !written.startsWith("${")) return text;
    const value = typed(text);
    if (typeof value !== "string") filled.retyped.push({ field, text });
    return value;
  }

  function fill(value: unknown, field: FieldPath, isProbe: boolean): unknown {
    if (typeof value === "string") return fillText(value, field, isProbe);
    if (Array.isArray(value)) return value.map((item, index) => fill(item, [...field, index], isProbe));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([written, item]) => {
        const key = isProbe ? written : String(fillText(written, [], false));
        return [key, fill(item, [...field, key], isProbe)];
      }),
    );
  }
  const [value, rest] = [fill(document, [], false), fill(document, [], true)];
  return { ...filled, retyped: filled.retyped.filter(({ field }) => field.length > 0), value, rest };
}
