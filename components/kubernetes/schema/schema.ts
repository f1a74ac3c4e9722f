/** Zod schemas for Kubernetes' own types, built from the table as they are first needed. */
import { z } from "zod";
import { annotationsSchema, labelsSchema } from "./metadata.ts";
import { itemType, typeEntry } from "./table.ts";
import { base64Schema, mapOf, quantitySchema, strictObject } from "./values.ts";

export { annotationsSchema, labelsSchema, metadataSchema } from "./metadata.ts";
export { amountSchema, explained, mapOf, optionalText, strictObject } from "./values.ts";

const SCALARS: Record<string, () => z.ZodType> = {
  any: () => z.unknown(),
  boolean: () => z.boolean(),
  byte: () => base64Schema,
  "date-time": () => z.string(),
  double: () => z.number(),
  "int-or-string": () => z.union([z.int32(), z.string()]),
  int32: () => z.int32(),
  int64: () => z.int(),
  object: () => z.record(z.string(), z.unknown()),
  quantity: () => quantitySchema,
  string: () => z.string(),
};

/** Fields with rules that the OpenAPI document does not state. */
const REFINED: Record<string, z.ZodType> = {
  "meta.v1.ObjectMeta.labels": labelsSchema,
  "meta.v1.ObjectMeta.annotations": annotationsSchema,
};

const cache = new Map<string, z.ZodType>();

/**
 * The strict schema of a type such as `core.v1.PodSpec`. Nulls are dropped and quantities become canonical strings.
 * With `partial` it checks a patch: at every depth, only the keys by which list items merge are required.
 */
export function kubeSchema<T>(type: string, { partial = false }: { partial?: boolean } = {}): z.ZodType<T> {
  // A wrong name is a programming error, so it must not wait for a manifest that uses the field.
  typeEntry(type);
  return schemaOf(type, partial) as z.ZodType<T>;
}

/** A Kubernetes type that is written as it is read. */
export const kube = <T>(type: string) => kubeSchema<T>(type) as z.ZodType<T, T>;

/** The schema of each field of a type, for an object that differs from the type in a few of them. */
export function kubeShape(type: string, partial = false, mergeKey?: string): Record<string, z.ZodType> {
  const { fields, required = [], merge } = typeEntry(type);
  return Object.fromEntries(
    Object.entries(fields).map(([field, fieldType]) => {
      const schema = REFINED[`${type}.${field}`] ?? schemaOf(fieldType, partial, partial ? merge?.[field] : undefined);
      const isRequired = partial ? field === mergeKey : required.includes(field);
      return [field, isRequired ? schema : optional(schema)];
    }),
  );
}

// Sharing the wrappers matters: making a zod schema costs far more than using it.
const optionals = new Map<z.ZodType, z.ZodType>();

function optional(schema: z.ZodType): z.ZodType {
  if (!optionals.has(schema)) optionals.set(schema, schema.optional());
  return optionals.get(schema) as z.ZodType;
}

function schemaOf(type: string, partial: boolean, mergeKey = ""): z.ZodType {
  const key = `${type} ${partial} ${mergeKey}`;
  if (!cache.has(key)) cache.set(key, build(type, partial, mergeKey));
  return cache.get(key) as z.ZodType;
}

function build(type: string, partial: boolean, mergeKey: string): z.ZodType {
  if (type.startsWith("[]")) return z.array(schemaOf(itemType(type), partial, mergeKey));
  if (type.startsWith("{}")) return mapOf(schemaOf(itemType(type), partial));
  // To Go an empty string is an unset one.
  if (type.startsWith("=")) return z.enum([...type.slice(1).split("|"), ""]);
  return SCALARS[type]?.() ?? z.lazy(() => strictObject(kubeShape(type, partial, mergeKey)));
}
