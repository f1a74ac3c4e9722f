/** What the three kinds' schemas share. */
import { z } from "zod";
import { explained, mapOf, metadataSchema, optionalText, strictObject } from "../../../kubernetes/schema/schema.ts";
import { ALPHA_VERSION, API_VERSION } from "../names.ts";

export const referenceShape = {
  /** Its name in Google. Required, unless there is `name`. */
  external: optionalText,
  /** A manifest of the same environment. Required, unless there is `external`. */
  name: optionalText,
  /** That of `name`. Default: this manifest's. */
  namespace: optionalText,
};

export interface Reference {
  external?: string;
  name?: string;
  namespace?: string;
}

export const isOneReference = ({ external, name, namespace }: Reference) => (external ? !name && !namespace : !!name);
export const ONE_REFERENCE = explained(
  "A reference is of one sort.",
  "Give external, or a name with an optional namespace.",
);

export const reference = strictObject(referenceShape).refine(isOneReference, ONE_REFERENCE);

export const password = strictObject({
  /** Required, unless there is `valueFrom`. */
  value: z.string().min(1).optional(),
  /** A Secret in the manifest's namespace. A change to it changes the password. Required, unless there is `value`. */
  valueFrom: strictObject({
    /** Required. */
    secretKeyRef: strictObject({
      /** The Secret. Required. */
      name: z.string().min(1),
      /** Its key that holds the password. Required. */
      key: z.string().min(1),
    }),
  }).optional(),
}).refine(
  ({ value, valueFrom }) => !value !== !valueFrom,
  explained("A password has one source.", "Give value or valueFrom."),
);

export type Password = z.output<typeof password>;

export const flag = z.boolean().optional();
export const texts = mapOf(z.string()).optional();
export const within = (least: number, most: number) => z.int().min(least).max(most).optional();

export function manifestSchema<Kind extends string, Spec extends z.ZodType>(kind: Kind, spec: Spec) {
  return strictObject({
    apiVersion: z.enum([API_VERSION, ALPHA_VERSION]).transform(() => API_VERSION),
    kind: z.literal(kind),
    metadata: metadataSchema({ namespaced: true }),
    spec,
  });
}
