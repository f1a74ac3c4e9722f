/** Pieces that both the manifest and its nodes are made of. */
import { z } from "zod";
import { nameSchemas } from "../../../kubernetes/schema/metadata.ts";
import { explained, optionalText } from "../../../kubernetes/schema/schema.ts";

/** A field of a later operator. "There is no such field" would send its author looking for a typing mistake. */
export const newerField = z
  .custom<never>(
    () => false,
    explained(
      "This field is newer than version 0.0.23 of the operator, and holdfast does not support it.",
      "Remove it. For more storage, use spec.persistentVolumeClaims.",
    ),
  )
  .optional();

export function optionalName(rule: keyof typeof nameSchemas) {
  return optionalText.pipe(nameSchemas[rule].optional()).optional();
}
