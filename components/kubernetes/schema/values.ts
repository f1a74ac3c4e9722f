/** Schemas for the building blocks of manifests. Like the API server, they read `null` as absent. */
import { z } from "zod";
import { canonicalQuantity, isQuantity } from "./quantity.ts";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Options for `.refine()` that give the two halves of a finding. Neither may hold a secret. */
export function explained(message: string, fix: string): { error: string; params: { fix: string } } {
  return { error: message, params: { fix } };
}

/**
 * An object of exactly these fields. An unknown one is an issue whose `params.allowed` lists the known ones.
 * `fixFor` may know what to do with it.
 */
export function strictObject<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
  fixFor?: (key: string) => string | undefined,
) {
  const object = z.strictObject(shape);
  return z.preprocess((input: z.input<typeof object>, context): unknown => {
    if (!isObject(input)) return input;
    const known: JsonObject = {};
    const keys: string[] = [];
    for (const [key, value] of Object.entries(input)) {
      if (value === undefined) continue;
      if (!Object.hasOwn(shape, key)) keys.push(key);
      else if (value !== null) known[key] = value;
    }
    if (keys.length > 0) {
      const params = { allowed: Object.keys(shape), fixFor };
      context.issues.push({ code: "unrecognized_keys", keys, input, params, continue: true });
    }
    return known;
  }, object);
}

/** An object with keys of the user's choice. */
export function mapOf<Value extends z.ZodType>(value: Value, key: z.ZodString = z.string()) {
  return z.preprocess(
    (input: Record<string, z.input<Value>>): unknown =>
      isObject(input) ? Object.fromEntries(Object.entries(input).filter(([, item]) => item != null)) : input,
    z.record(key, value),
  );
}

/** Exported manifests spell an unset string as an empty one. */
export const optionalText = z
  .string()
  .transform((value) => value || undefined)
  .optional();

/** A quantity, written as a string or a number. It comes out as its canonical string. */
export const quantitySchema = z
  .union([z.string(), z.number()])
  .refine(
    isQuantity,
    explained("This is not a quantity.", "Write a number with an optional unit: 500m, 2, 512Mi, 10Gi."),
  )
  .transform(canonicalQuantity);

/** A quantity that cannot be negative. */
export const amountSchema = quantitySchema.refine(
  (value) => !value.startsWith("-"),
  explained("This quantity is negative.", "Use zero or more."),
);

/** Line breaks are allowed because Go's decoder skips them, and `base64` wraps its output. */
export const base64Schema = z
  .string()
  .transform((text) => text.replaceAll(/[\r\n]/g, ""))
  .refine(
    (text) => text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text),
    explained("This is not base64.", "Encode the value with base64; in a Secret, plain text goes under stringData."),
  );
