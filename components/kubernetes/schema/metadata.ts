import { z } from "zod";
import type { Metadata } from "../../core/objects.ts";
import { explained, mapOf, strictObject } from "./values.ts";

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const LABEL_WORD = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const MAX_ANNOTATION_BYTES = 256 * 1024;

function isSubdomain(name: string): boolean {
  return name.length <= 253 && name.split(".").every((part) => DNS_LABEL.test(part));
}

function isQualifiedName(key: string): boolean {
  const slash = key.indexOf("/");
  return LABEL_WORD.test(key.slice(slash + 1)) && (slash < 0 || isSubdomain(key.slice(0, slash)));
}

/** The rules that Kubernetes has for names. Most kinds, and all custom resources, use `subdomain`. */
export const nameSchemas = {
  subdomain: z
    .string()
    .refine(
      isSubdomain,
      explained(
        "This is not a valid name.",
        'Use at most 253 lower-case letters, digits, "-" and ".", with a letter or digit at each end.',
      ),
    ),
  label: z
    .string()
    .refine(
      (name) => name.length <= 63 && DNS_LABEL.test(name),
      explained(
        "This is not a valid name.",
        'Use at most 63 lower-case letters, digits and "-", with a letter or digit at each end.',
      ),
    ),
  pathSegment: z
    .string()
    .refine(
      (name) => !/^\.{0,2}$|[/%]/.test(name),
      explained("This is not a valid name.", 'Use a name without "/" or "%".'),
    ),
};

const invalidKey = explained(
  "This is not a valid key.",
  'Use at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end, ' +
    'after an optional prefix such as "example.com/".',
);

export const labelsSchema = mapOf(
  z
    .string()
    .refine(
      (value) => value === "" || LABEL_WORD.test(value),
      explained(
        "This is not a valid label value.",
        'Use at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end, or make it an annotation.',
      ),
    ),
  z.string().refine(isQualifiedName, invalidKey),
);

export const annotationsSchema = mapOf(
  z.string(),
  z.string().refine((key) => isQualifiedName(key.toLowerCase()), invalidKey),
).refine(
  (annotations) => Buffer.byteLength(Object.entries(annotations).flat().join("")) <= MAX_ANNOTATION_BYTES,
  explained("The annotations are larger than Kubernetes' limit of 256 KiB.", "Move large values to a ConfigMap."),
);

export interface MetadataOptions {
  /** When true the namespace defaults to `default`; when false it is dropped; when unknown it is left as written. */
  namespaced: boolean | "unknown";
  /** @default "subdomain" */
  name?: keyof typeof nameSchemas;
}

/** A manifest's own metadata. */
export function metadataSchema({ namespaced, name = "subdomain" }: MetadataOptions): z.ZodType<Metadata, Metadata> {
  return strictObject({
    name: nameSchemas[name],
    // Templates often leave an empty namespace, which Kubernetes reads as none.
    namespace: z
      .preprocess((text?: string) => (text === "" ? undefined : text), nameSchemas.label.optional())
      .optional(),
    labels: labelsSchema.optional(),
    annotations: annotationsSchema.optional(),
  }).transform(({ name, namespace: written, ...rest }) => {
    const namespace = namespaced === true ? (written ?? "default") : namespaced && written;
    return namespace ? { name, namespace, ...rest } : { name, ...rest };
  });
}
