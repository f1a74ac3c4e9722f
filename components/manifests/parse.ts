/** One value to one manifest. Nothing here knows about files. */
import { z } from "zod";
import { type Finding, isRefusal, refusal } from "../core/findings.ts";
import type { Format, Manifest } from "../core/format.ts";
import { KUBERNETES_VERSION } from "../kubernetes/schema/kinds.ts";
import { explained, isObject, type JsonObject } from "../kubernetes/schema/values.ts";
import { dropServerFields } from "./exported.ts";
import { identify, UNCHECKED, UNCHECKED_HINT } from "./identify.ts";
import { checkValue, NO_SUCH_FIELD, NO_SUCH_VALUE } from "./issues.ts";
import { nearest } from "./nearest.ts";
import { plainSchema } from "./plain.ts";
import { checkEncrypted, checkPlaceholders } from "./unfilled.ts";

/** `findings` holds at least one refusal, and any warnings. */
export type Parsed<M extends Manifest = Manifest> = { manifest: M; warnings: Finding[] } | { findings: Finding[] };

/** Checks a value against a format's schema and then its `check`, and fills in its defaults. */
export function parseManifest<M extends Manifest>(value: unknown, format: Format<M>): Parsed<M> {
  const checked = checkValue(format.schema, value);
  if ("findings" in checked) return checked;
  const findings = format.check?.(checked.value) ?? [];
  return findings.some(isRefusal) ? { findings } : { manifest: checked.value, warnings: findings };
}

const typeNameSchema = z.object({
  apiVersion: z
    .string()
    .refine(
      (text) => /^([\w.-]{1,253}\/)?[\w.-]{1,63}$/.test(text),
      explained("This is not an API version.", 'Write it as "v1" or "apps/v1".'),
    ),
  kind: z
    .string()
    .refine(
      (text) => /^[a-z][\w-]{0,62}$/i.test(text),
      explained("This is not a kind.", 'Write one word, such as "Service".'),
    ),
});

/** Parses a document of any kind. It may change `value`. `rest` is the part in which a `${VAR}` is unfilled. */
export function parseDocument(
  value: unknown,
  formats: readonly Format[],
  rest: unknown = value,
): { manifest?: Manifest; format?: Format; findings: Finding[] } {
  if (!isObject(value)) {
    const fix = 'Write a map with apiVersion, kind and metadata. Separate manifests with "---", or use kind: List.';
    return { findings: [refusal([], "This is not a manifest.", fix)] };
  }
  const encrypted = checkEncrypted(value);
  if (encrypted.length > 0) return { findings: encrypted };
  const name = checkValue(typeNameSchema, value);
  if ("findings" in name) return { findings: name.findings.map((finding) => asMisspelling(finding, value)) };

  const unchecked = isUnchecked(value);
  const identity = identify(name.value, formats, unchecked);
  if (identity.is === "mistake") return { findings: [identity.finding] };

  const unfilled = unchecked ? [] : checkPlaceholders(rest as JsonObject, identity.is);
  if (unfilled.length > 0) return { findings: unfilled };

  const dropped = dropServerFields(value, identity.is === "format" ? identity.format.ignoredFinalizers : []);
  if (identity.is === "format") {
    const { format } = identity;
    const parsed = parseManifest(value, format);
    if ("findings" in parsed) return { findings: [...dropped, ...parsed.findings] };
    return { manifest: parsed.manifest, format, findings: [...dropped, ...parsed.warnings] };
  }
  const checked = checkValue(plainSchema(identity.is === "built-in" ? identity.builtIn : undefined, unchecked), value);
  if ("findings" in checked) return { findings: [...dropped, ...checked.findings.map(withWayOut)] };
  return { manifest: checked.value, findings: dropped };
}

function isUnchecked({ metadata }: JsonObject): boolean {
  // An unquoted true counts, so that the one problem reported is its missing quotes.
  return isObject(metadata) && isObject(metadata.annotations) && String(metadata.annotations[UNCHECKED]) === "true";
}

/** A missing apiVersion or kind is usually there under another spelling. */
function asMisspelling(finding: Finding, value: JsonObject): Finding {
  const field = String(finding.field[0]);
  const written = field in value ? undefined : nearest(field, Object.keys(value));
  return written ? refusal([written], NO_SUCH_FIELD, `Did you mean "${field}"?`) : finding;
}

/** A field or value of a built-in kind that resembles no known one may be newer than the table. */
function withWayOut(finding: Finding): Finding {
  const { field, message, fix } = finding;
  const unknown = message === NO_SUCH_FIELD || message === NO_SUCH_VALUE;
  if (!unknown || field[0] === "metadata" || fix.startsWith("Did you mean")) return finding;
  return { ...finding, fix: `${fix} If it is newer than Kubernetes ${KUBERNETES_VERSION}, ${UNCHECKED_HINT}` };
}
